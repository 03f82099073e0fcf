package model

import (
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"strings"
)

// SmugglingGuards are HAProxy's own work-arounds for CVE-2021-40346 and
// CVE-2023-25725, whose fixes came after Edge-LB's last HAProxy.
var SmugglingGuards = []string{
	"http-request deny if { req.hdr_cnt(content-length) gt 1 }",
	"http-response deny if { res.hdr_cnt(content-length) gt 1 }",
	"http-request deny if { fc_http_major 1 } !{ req.body_size 0 } !{ req.hdr(content-length) -m found } " +
		"!{ req.hdr(transfer-encoding) -m found } !{ method CONNECT }",
}

// HAProxy 1.8 cannot compare two values. So the SNI and the Host go into one
// header for a moment, where a back-reference compares them.
const (
	// NamesHeader is that header.
	NamesHeader = "x-edgesync-names"
	// SetNames fills NamesHeader.
	SetNames = "http-request set-header " + NamesHeader + " %[req.hdr_cnt(host)]/%[ssl_fc_sni]/%[req.hdr(host)]"
	// NamesAgree tests that a request has one Host, which is its SNI. The group
	// has a name since HAProxy compiles a test without numbered groups.
	NamesAgree = "{ req.fhdr(" + NamesHeader + ") -i -m reg ^1/(?P<sni>[^/]*[^/.])[.]?/(?P=sni)[.]?(:[0-9]+)?$ }"
	// DropNames removes NamesHeader.
	DropNames = "http-request del-header " + NamesHeader

	// Misdirect starts a line that answers 421.
	Misdirect = "http-request deny deny_status 421 if "
	// MisdirectMismatch starts one that only acts if the two names differ.
	MisdirectMismatch = Misdirect + "!" + NamesAgree + " "
)

// IsFrontendGuard reports whether a line, given without its comment, is one of
// those against smuggled and misdirected requests.
func IsFrontendGuard(text string) bool {
	return text == SetNames || text == DropNames || strings.HasPrefix(text, Misdirect) || slices.Contains(SmugglingGuards, text)
}

const (
	siblingACL = "edgesync_sibling_"
	denyIf     = string(DenyRequest) + " if "
)

// SiblingLines returns the lines that keep all but these clients from the
// requests that meet any of the conditions. Without ranges, nobody is admitted.
// The ACL is named after its ranges, so the results of several calls can be mixed.
func (s Sources) SiblingLines(conditions []string) []string {
	listed, areDenied := s.Listed()
	acl := fmt.Sprintf("%s%08x", siblingACL, crc32.ChecksumIEEE([]byte(strings.Join(listed.words(), " "))))
	isTurnedAway := "!" + acl
	if areDenied {
		acl += deniedSuffix
		isTurnedAway = acl
	}
	lines := listed.aclLines(acl)
	if len(s) == 0 {
		lines = append(lines, "acl "+acl+" always_false")
	}
	for _, condition := range conditions {
		lines = append(lines, denyIf+isTurnedAway+strings.TrimRight(" "+condition, " "))
	}
	return lines
}

// IsSiblingLine reports whether SiblingLines could have made a line.
func IsSiblingLine(text string) bool {
	return strings.HasPrefix(text, "acl "+siblingACL) || strings.HasPrefix(text, denyIf+"!"+siblingACL) || strings.HasPrefix(text, denyIf+siblingACL)
}

// SiblingSources returns the ranges that get past an ACL which SiblingLines wrote
// among these lines.
func SiblingSources(lines []string, acl string) Sources {
	sources := aclRanges(lines, acl)
	if strings.HasSuffix(acl, deniedSuffix) {
		return sources.complement()
	}
	slices.SortFunc(sources, netip.Prefix.Compare)
	return slices.Compact(sources) // two restrictions may have written the same list
}

// Within returns the ranges that both lists admit. Unlike a list that is stated,
// an empty result admits nobody.
func (s Sources) Within(other Sources) Sources {
	if len(other) == 0 {
		return s
	}
	return slices.Concat(s.complement(), other.complement()).complement()
}
