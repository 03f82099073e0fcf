package feature

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
)

// TimeoutsKey sets a backend's time-outs.
const TimeoutsKey = "edgesync.dcos.io/timeouts"

// Timeouts are those that a backend can set. Zero leaves Edge-LB's.
type Timeouts struct {
	Connect time.Duration `json:"connect,omitempty"`
	Queue   time.Duration `json:"queue,omitempty"`
	Server  time.Duration `json:"server,omitempty"`
	Tunnel  time.Duration `json:"tunnel,omitempty"`
}

const (
	// MaxTimeout keeps clear of 2^31 milliseconds, where HAProxy overflows.
	MaxTimeout = 24 * 24 * time.Hour

	// Edge-LB's time-outs, where an object states none.
	defaultServerTimeout = 30 * time.Second
	defaultTunnelTimeout = time.Hour

	clientTimeoutHint = "that time-out belongs to the frontend, which others may share; for idle connections set tunnel"
)

var timeouts = Feature{
	Key: TimeoutsKey,
	Fields: []Field{
		{Name: "connect", Parse: parseTimeout(connectTimeout)},
		{Name: "queue", Parse: parseTimeout(queueTimeout)},
		{Name: "server", Parse: parseTimeout(serverTimeout), ServiceWarning: "has no effect on an open TCP connection; set tunnel"},
		{Name: "tunnel", Parse: parseTimeout(tunnelTimeout)},
	},
	Hints: map[string]string{"client": clientTimeoutHint, "http-request": clientTimeoutHint},
	Aliases: []Alias{
		{"proxy-connect-timeout upstream-connect-timeout", foreignTimeout(connectTimeout, time.Second)},
		{"proxy-read-timeout upstream-read-timeout", foreignTimeout(readTimeout, time.Second)},
		{"proxy-send-timeout upstream-send-timeout", foreignTimeout(sendTimeout, time.Second)},
		{"request-timeout response-timeout ingress.pomerium.io/timeout", foreignTimeout(serverTimeout, time.Second)},
		{"timeout-connect konghq.com/connect-timeout", foreignTimeout(connectTimeout, time.Millisecond)},
		{"timeout-server konghq.com/read-timeout haproxy.router.openshift.io/timeout", foreignTimeout(serverTimeout, time.Millisecond)},
		{"timeout-queue", foreignTimeout(queueTimeout, time.Millisecond)},
		{"timeout-tunnel", foreignTimeout(tunnelTimeout, time.Millisecond)},
		{"*-load-balancer-connection-idle-timeout", foreignTimeout(tunnelTimeout, time.Second)},
		{"azure-load-balancer-tcp-idle-timeout", foreignTimeout(tunnelTimeout, time.Minute)},
	},
	Similar:  "*timeout*",
	Write:    writeTimeouts,
	Describe: describeTimeouts,
}

// Of several keys for one time-out, the longest counts.
func connectTimeout(t *Timeouts, d time.Duration) { t.Connect = max(t.Connect, d) }
func queueTimeout(t *Timeouts, d time.Duration)   { t.Queue = max(t.Queue, d) }
func serverTimeout(t *Timeouts, d time.Duration)  { t.Server = max(t.Server, d) }
func tunnelTimeout(t *Timeouts, d time.Duration)  { t.Tunnel = max(t.Tunnel, d) }

// readTimeout is also how nginx's users keep an idle WebSocket open.
func readTimeout(t *Timeouts, d time.Duration) {
	serverTimeout(t, d)
	if d > defaultTunnelTimeout {
		tunnelTimeout(t, d)
	}
}

// sendTimeout only lengthens, since HAProxy has one time-out for both
// directions.
func sendTimeout(t *Timeouts, d time.Duration) {
	if d > defaultServerTimeout {
		serverTimeout(t, d)
	}
}

func parseTimeout(set func(*Timeouts, time.Duration)) Parser {
	return func(text string, s *Settings) error {
		d, err := time.ParseDuration(text)
		if err != nil {
			return errors.New("is not a duration; write it with ms, s, m or h, such as 90s")
		}
		if d < time.Millisecond || d > MaxTimeout {
			return fmt.Errorf("is out of range; write from 1ms to %.0fh", MaxTimeout.Hours())
		}
		set(&s.Timeouts, d.Round(time.Millisecond))
		return nil
	}
}

// foreignTimeout returns the reader of a key in which a bare number has the
// given unit. The key counts only for time-outs that TimeoutsKey leaves out.
func foreignTimeout(set func(*Timeouts, time.Duration), unit time.Duration) func(Foreign, *Settings) error {
	return func(in Foreign, s *Settings) error {
		if in.OnBackend {
			return Skip{}
		}
		d, ok := foreignDuration(in.Word, unit)
		if !ok {
			return Skip{in.Quoted + " is not a time-out; correct it, or use " + TimeoutsKey}
		}
		own, all := in.Own.Timeouts, s.Timeouts
		set(&all, d)
		s.Timeouts = Timeouts{
			Connect: cmp.Or(own.Connect, all.Connect),
			Queue:   cmp.Or(own.Queue, all.Queue),
			Server:  cmp.Or(own.Server, all.Server),
			Tunnel:  cmp.Or(own.Tunnel, all.Tunnel),
		}
		return nil
	}
}

var wholeUnits = regexp.MustCompile(`^(\d+)(d?)$`)

// foreignDuration cuts a longer time down to MaxTimeout.
func foreignDuration(text string, unit time.Duration) (time.Duration, bool) {
	if text == "infinity" || text == "infinite" {
		return MaxTimeout, true
	}
	parts := wholeUnits.FindStringSubmatch(text)
	if parts == nil {
		d, err := time.ParseDuration(text)
		return min(d, MaxTimeout).Round(time.Millisecond), err == nil && d >= time.Millisecond
	}
	if parts[2] == "d" {
		unit = 24 * time.Hour
	}
	count, _ := strconv.ParseInt(parts[1], 10, 64) // too many digits give the greatest number
	return time.Duration(min(count, int64(MaxTimeout/unit))) * unit, count > 0
}

func writeTimeouts(s Settings, b *Backend) {
	write := func(name string, d time.Duration) {
		if d > 0 {
			b.Lines = append(b.Lines, fmt.Sprintf("timeout %s %dms", name, d.Milliseconds()))
		}
	}
	write("connect", s.Timeouts.Connect)
	write("queue", s.Timeouts.Queue)
	write("server", s.Timeouts.Server)
	write("tunnel", s.Timeouts.Tunnel)
}

func describeTimeouts(_ *edgelbclient.Backend, lines []string) (phrases []string) {
	for _, line := range lines {
		if strings.HasPrefix(line, "timeout ") {
			phrases = append(phrases, line)
		}
	}
	return phrases
}
