package feature

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Limits bound what one client address may ask of an Ingress, on each instance of
// its pool. Zero is no limit.
type Limits struct {
	PerSecond   int `json:"perSecond,omitempty"`
	PerMinute   int `json:"perMinute,omitempty"`
	Connections int `json:"connections,omitempty"`
	// Burst is how many seconds' or minutes' worth of requests may come at once.
	Burst int `json:"burst,omitempty"`
	// Exempt are the ranges of the clients that have no limit.
	Exempt []netip.Prefix `json:"exempt,omitempty"`
}

// Any reports whether there is a limit.
func (l Limits) Any() bool { return l.PerSecond+l.PerMinute+l.Connections > 0 }

// Table is the stick table in which a backend counts its clients.
type Table struct {
	// Backend is the one that has it.
	Backend string
	// Size is the number of clients that it remembers.
	Size int
}

const (
	defaultBurst = 5
	maxBurst     = 100
	maxLimit     = 1_000_000
	// maxExempt keeps a line within HAProxy's 64 words.
	maxExempt = 50
)

var limits = Feature{
	Aliases: []Alias{
		limitAlias("limit-rps", maxLimit, func(l *Limits) *int { return &l.PerSecond }),
		limitAlias("limit-rpm", maxLimit, func(l *Limits) *int { return &l.PerMinute }),
		limitAlias("limit-connections", maxLimit, func(l *Limits) *int { return &l.Connections }),
		limitAlias("limit-burst-multiplier", maxBurst, func(l *Limits) *int { return &l.Burst }),
		{nginxPrefix + "limit-whitelist " + nginxPrefix + "limit-allowlist", readExempt},
	},
	OptIn:    true,
	Visible:  true,
	Write:    writeLimits,
	Describe: describeLimits,
}

func limitAlias(name string, most int, field func(*Limits) *int) Alias {
	return Alias{nginxPrefix + name, func(in Foreign, s *Settings) error {
		number, err := strconv.Atoi(in.Value)
		if err != nil || number < 0 || number > most {
			return Skip{fmt.Sprintf("write a whole number of up to %d", most)}
		}
		*field(&s.Limits) = number
		return nil
	}}
}

func readExempt(in Foreign, s *Settings) error {
	for item := range strings.FieldsSeq(strings.ReplaceAll(in.Value, ",", " ")) {
		prefix, _ := netip.ParsePrefix(item)
		if addr, err := netip.ParseAddr(item); err == nil {
			prefix = netip.PrefixFrom(addr, addr.BitLen())
		}
		if !prefix.IsValid() || len(s.Limits.Exempt) == maxExempt {
			return fmt.Errorf("is not a list of up to %d address ranges; write each like 10.0.0.0/8 or 192.0.2.7", maxExempt)
		}
		// A pool speaks only IPv4, and HAProxy would find all of that in ::/0.
		if prefix.Addr().Is4() {
			s.Limits.Exempt = append(s.Limits.Exempt, prefix.Masked())
		}
	}
	return nil
}

const (
	declareTable = "stick-table type ipv6 size "
	// 503 is what ingress-nginx answers.
	denyExcess = "http-request deny deny_status 503 if { src_"
	// Operators' own lines are likelier to use the counters 0 and 1.
	trackClient = "http-request track-sc2 src table "
)

// writeLimits counts a request only once it is let in, so that a client who asks
// for too much still gets its share. To a table, each request is a connection.
func writeLimits(s Settings, b *Backend) {
	l := s.Limits
	if !l.Any() {
		return
	}
	burst := cmp.Or(l.Burst, defaultBurst)
	// An entry outlives two periods, over which HAProxy estimates a rate.
	expiry := 2 * burst
	if l.PerMinute > 0 {
		expiry *= 60
	}
	// Every backend has a table, in case it outlives the one in which it counts. A
	// table that is not used takes no memory.
	b.Lines = append(b.Lines, fmt.Sprintf("%s%d expire %ds store conn_cur,http_req_rate(%ds),conn_rate(%[4]dm)", declareTable, b.Table.Size, expiry, burst))
	deny := func(counter string, limit int) {
		if limit > 0 {
			b.Lines = append(b.Lines, fmt.Sprintf("%s%s(%s) ge %d }", denyExcess, counter, b.Table.Backend, limit))
		}
	}
	deny("http_req_rate", l.PerSecond*burst)
	deny("conn_rate", l.PerMinute*burst)
	deny("conn_cur", l.Connections)

	track := trackClient + b.Table.Backend
	if len(l.Exempt) > 0 {
		track += " unless { src " + strings.Trim(fmt.Sprint(l.Exempt), "[]") + " }"
	}
	b.Lines = append(b.Lines, track)
}

// ReadTable returns the table in which a backend with these lines counts, or false
// if it has no limits.
func ReadTable(lines []string) (t Table, found bool) {
	for _, line := range lines {
		if size := wordAfter(line, declareTable); size != "" {
			t.Size, _ = strconv.Atoi(size) // a size that was edited is 0
		}
		t.Backend = cmp.Or(wordAfter(line, trackClient), t.Backend)
	}
	return t, t.Backend != ""
}

// MoveTable returns a line with one backend's table in place of another's.
func MoveTable(line, from, to string) string {
	return strings.NewReplacer("("+from+")", "("+to+")", trackClient+from+" ", trackClient+to+" ").Replace(line)
}

var (
	tablePeriod = regexp.MustCompile(`^` + declareTable + `.* store conn_cur,http_req_rate\(([1-9]\d*)s\)`)
	limitLine   = regexp.MustCompile(`^` + regexp.QuoteMeta(denyExcess) + `(\w+)\(\S+\) ge (\d+) }$`)
)

func describeLimits(_ *edgelbclient.Backend, lines []string) []string {
	var bounds []string
	var exempt string
	burst := defaultBurst
	for _, line := range lines {
		if parts := tablePeriod.FindStringSubmatch(line); parts != nil {
			burst, _ = strconv.Atoi(parts[1]) // too many digits give the greatest number
		}
		if _, ranges, found := strings.Cut(line, " unless { src "); found && strings.HasPrefix(line, trackClient) {
			exempt = " outside " + strings.ReplaceAll(strings.TrimSuffix(ranges, " }"), " ", ", ")
		}
		parts := limitLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		limit, _ := strconv.Atoi(parts[2]) // likewise
		switch parts[1] {
		case "http_req_rate":
			bounds = append(bounds, fmt.Sprintf("%d a second (bursts of %d)", limit/burst, limit))
		case "conn_rate":
			bounds = append(bounds, fmt.Sprintf("%d a minute (bursts of %d)", limit/burst, limit))
		default:
			bounds = append(bounds, fmt.Sprintf("%d at a time", limit))
		}
	}
	if len(bounds) == 0 {
		return nil
	}
	return []string{"limits the requests of each client" + exempt + " to " + strings.Join(bounds, " and ")}
}
