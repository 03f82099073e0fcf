package feature

import (
	"errors"
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// HSTSKey has browsers use only HTTPS for an Ingress's hosts.
const HSTSKey = "edgesync.dcos.io/hsts"

var hsts = Feature{
	Key:           HSTSKey,
	Parse:         parseHSTS,
	ServiceAdvice: "have the application send the header",
	Similar:       "hsts hsts-*",
	Visible:       true,
	Write:         writeHSTS,
	Describe:      describeHSTS,
}

const (
	defaultHSTS = "max-age=31536000"
	setHSTS     = "http-response set-header Strict-Transport-Security "
)

var hstsPolicy = regexp.MustCompile(`(?i)^max-age=[0-9]{1,10}(; *(includeSubDomains|preload)){0,2};?$`)

func parseHSTS(text string, s *Settings) error {
	switch {
	case strings.EqualFold(text, "false"):
	case strings.EqualFold(text, "true"):
		s.HSTS = defaultHSTS
	case hstsPolicy.MatchString(text):
		s.HSTS = strings.TrimSuffix(strings.ReplaceAll(text, " ", ""), ";")
	default:
		return errors.New(`is not a policy; write "true" for a year, or one such as max-age=600; includeSubDomains; preload`)
	}
	return nil
}

func writeHSTS(s Settings, b *Backend) {
	if s.HSTS == "" {
		return
	}
	// The header is not for plain HTTP, but a proxy in front may have served HTTPS.
	b.Lines = append(b.Lines,
		setVariable+"https) int(1) if { ssl_fc } || { req.hdr(x-forwarded-proto) -m str https }",
		setHSTS+s.HSTS+" if { var("+variable+"https) -m found }")
}

func describeHSTS(_ *edgelbclient.Backend, lines []string) (phrases []string) {
	for _, line := range lines {
		if policy := wordAfter(line, setHSTS); policy != "" {
			phrases = append(phrases, "HSTS "+policy)
		}
	}
	return phrases
}
