package model

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strings"
)

// Sources are the address ranges whose clients are admitted, in order. With
// none, everyone is.
type Sources []netip.Prefix

// MaxRangeCopies bounds what an owner's source ranges add to its pool, at some
// 200 kB. All of Edge-LB's pools may have to fit in 1 MB.
const MaxRangeCopies = 10_000

// Rejection is a directive that turns a client away.
type Rejection string

// The rejections. A Service has one on its frontend and one on its backend.
const (
	RejectAtFrontend Rejection = "tcp-request connection reject"
	RejectAtBackend  Rejection = "tcp-request content reject"
	DenyRequest      Rejection = "http-request deny"
)

const (
	sourceACL = "edgesync_allowed"
	// deniedACL lists the clients that are turned away instead.
	deniedACL    = "edgesync" + deniedSuffix
	deniedSuffix = "_denied"

	unlessAllowed   = " unless " + sourceACL
	unlessNotDenied = " unless !" + deniedACL

	// rangesPerLine leaves one of HAProxy's 64 words free, since the blank
	// before the owner's comment opens another.
	rangesPerLine = 60
)

// Lines returns the lines that enforce the ranges, which must stay in order.
func (s Sources) Lines(reject Rejection) []string {
	if len(s) == 0 {
		return nil
	}
	listed, areDenied := s.Listed()
	if areDenied {
		return append(listed.aclLines(deniedACL), string(reject)+unlessNotDenied)
	}
	return append(listed.aclLines(sourceACL), string(reject)+unlessAllowed)
}

// Listed returns the ranges that are written to a pool. For what a deny-list leaves,
// those are the denied ones, since each address splits the rest into some twenty.
func (s Sources) Listed() (_ Sources, areDenied bool) {
	if len(s) <= rangesPerLine {
		return s, false
	}
	denied := s.complement()
	if len(denied) < len(s)/2 && slices.Equal(denied.complement(), s) {
		return denied, true
	}
	return s, false
}

func (s Sources) aclLines(acl string) (lines []string) {
	for chunk := range slices.Chunk(s, rangesPerLine) {
		lines = append(lines, "acl "+acl+" src "+strings.Join(chunk.words(), " "))
	}
	return lines
}

// aclRanges returns the ranges that these lines give an ACL.
func aclRanges(lines []string, acl string) (sources Sources) {
	start := "acl " + acl + " src "
	for _, line := range lines {
		list, found := strings.CutPrefix(line, start)
		if !found {
			continue
		}
		list, _, _ = strings.Cut(list, "#")
		for word := range strings.FieldsSeq(list) {
			if prefix, ok := ParseSource(word); ok {
				sources = append(sources, prefix)
			}
		}
	}
	return sources
}

func (s Sources) words() []string {
	words := make([]string, len(s))
	for i, prefix := range s {
		words[i] = prefix.String()
	}
	return words
}

// IsSourceLine reports whether Lines could have made a line, given without its
// comment.
func IsSourceLine(text string) bool {
	return isRejection(text) || strings.HasPrefix(text, "acl "+sourceACL+" src ") || strings.HasPrefix(text, "acl "+deniedACL+" src ")
}

func isRejection(text string) bool {
	return rejects(text, unlessAllowed) || rejects(text, unlessNotDenied)
}

// rejects reports whether a line turns clients away on that condition.
func rejects(text, condition string) bool {
	directive, hasCondition := strings.CutSuffix(text, condition)
	return hasCondition && slices.Contains([]Rejection{RejectAtFrontend, RejectAtBackend, DenyRequest}, Rejection(directive))
}

// SourcesIn returns the ranges that our lines among these enforce.
func (n Names) SourcesIn(lines []string) Sources {
	var own []string
	for _, line := range lines {
		_, text, ours := n.LineOwner(line)
		if !ours || !IsSourceLine(text) {
			continue
		}
		own = append(own, text)
		if isRejection(text) {
			break
		}
	}
	return enforced(own)
}

// EnforcedSources is [Names.SourcesIn] as HAProxy reads the lines: whoever wrote them,
// and wherever a list stands.
func EnforcedSources(texts []string) Sources {
	var lines []string
	for _, text := range texts {
		for line := range strings.Lines(text) {
			line, _, _ = strings.Cut(line, "#")
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return enforced(lines)
}

// enforced takes lines without comments. A list without a rejection turns nobody away.
func enforced(lines []string) (sources Sources) {
	hasRejection := func(condition string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return rejects(line, condition) })
	}
	if hasRejection(unlessAllowed) {
		sources = aclRanges(lines, sourceACL)
	}
	if hasRejection(unlessNotDenied) {
		sources = sources.Without(aclRanges(lines, deniedACL))
	}
	return sources
}

// ParseSource reads a range, or an address as the range of itself.
func ParseSource(text string) (_ netip.Prefix, ok bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil
}

// IsOddSourceList reports whether the words of a line add something other than
// ranges to those that are admitted or turned away.
func IsOddSourceList(words []string) bool {
	if len(words) < 3 || words[0] != "acl" || words[2] == "always_false" {
		return false
	}
	isOurs := words[1] == sourceACL || words[1] == deniedACL || strings.HasPrefix(words[1], siblingACL)
	if !isOurs {
		return false
	}
	return words[2] != "src" || slices.ContainsFunc(words[3:], func(word string) bool {
		_, ok := ParseSource(word)
		return !ok
	})
}

// AllIPv4 is 0.0.0.0/0.
var AllIPv4 = netip.PrefixFrom(netip.IPv4Unspecified(), 0)

// Open reports whether a pool, which listens on IPv4, turns nobody away.
func (s Sources) Open() bool { return len(s) == 0 || slices.Contains(s, AllIPv4) }

// Beyond returns an IPv4 address that the ranges admit and the others do not, or
// false if there is none.
func (s Sources) Beyond(other Sources) (netip.Addr, bool) {
	if other.Open() || slices.Equal(s, other) {
		return netip.Addr{}, false
	}
	beyond := s.subtract(other)
	switch {
	case len(beyond) == 0:
		return netip.Addr{}, false
	case beyond.Admits(exampleClient):
		return exampleClient, true
	}
	return beyond[0].Addr(), true
}

// Intersect is Within for lists that are to be enforced. s must have some range.
func (s Sources) Intersect(other Sources) Sources {
	both := s.Within(other)
	if len(both) == 0 {
		return nobody
	}
	return both
}

// exampleClient is an address that is set aside for documentation.
var exampleClient = netip.AddrFrom4([4]byte{203, 0, 113, 1})

// Admits reports whether a client gets through.
func (s Sources) Admits(client netip.Addr) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(prefix netip.Prefix) bool { return prefix.Contains(client) })
}

// nobody has only an address that no client can have.
var nobody = Sources{netip.PrefixFrom(netip.IPv4Unspecified(), 32)}

// Without returns the IPv4 ranges that are left when the denied ones are taken out.
func (s Sources) Without(denied Sources) Sources {
	if left := s.subtract(denied); len(left) > 0 {
		return left
	}
	return nobody
}

// subtract is Without, but its result is empty if nobody is left.
func (s Sources) subtract(denied Sources) Sources {
	if s.Open() {
		return denied.complement()
	}
	return slices.Concat(s.complement(), denied).complement()
}

// complement returns the fewest ranges, in order, that have all other IPv4 addresses.
func (s Sources) complement() (left Sources) {
	spans := make([]addressSpan, 0, len(s))
	for _, prefix := range s {
		if prefix.Addr().Is4() {
			first := uint64(binary.BigEndian.Uint32(prefix.Masked().Addr().AsSlice()))
			spans = append(spans, addressSpan{first, first + 1<<(32-prefix.Bits())})
		}
	}
	slices.SortFunc(spans, func(a, b addressSpan) int { return cmp.Compare(a.first, b.first) })
	var next uint64
	for _, span := range spans {
		left = addressSpan{next, span.first}.appendTo(left)
		next = max(next, span.end)
	}
	return addressSpan{next, 1 << 32}.appendTo(left)
}

// addressSpan has the IPv4 addresses from first up to, but not including, end.
type addressSpan struct{ first, end uint64 }

// appendTo adds the fewest ranges that make up the span.
func (span addressSpan) appendTo(ranges Sources) Sources {
	for span.first < span.end {
		hostBits := min(bits.TrailingZeros64(span.first), bits.Len64(span.end-span.first)-1)
		var addr [4]byte
		binary.BigEndian.PutUint32(addr[:], uint32(span.first))
		ranges = append(ranges, netip.PrefixFrom(netip.AddrFrom4(addr), 32-hostBits))
		span.first += 1 << hostBits
	}
	return ranges
}

// String names the first few ranges and counts the rest, or does so for those that
// are turned away if they are fewer.
func (s Sources) String() string {
	if slices.Equal(s, nobody) {
		return "no address"
	}
	if denied := Sources(nil).Without(s); !s.Open() && len(denied) < len(s) {
		return "anywhere but " + denied.abridged()
	}
	return s.abridged()
}

func (s Sources) abridged() string {
	const shown = 4
	if len(s) <= shown {
		return strings.Join(s.words(), ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(s[:shown].words(), ", "), len(s)-shown)
}
