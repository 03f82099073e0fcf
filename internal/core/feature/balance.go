package feature

import (
	"cmp"
	"errors"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// BalanceKey chooses how HAProxy picks a server.
const BalanceKey = "edgesync.dcos.io/balance"

// Balance is a balancing method, spelt as HAProxy does.
type Balance string

// The balancing methods. The zero value stands for LeastConn.
const (
	LeastConn  Balance = "leastconn"
	RoundRobin Balance = "roundrobin"
	BySource   Balance = "source"
)

var balance = Feature{
	Key:      BalanceKey,
	Parse:    parseBalance,
	Aliases:  []Alias{{"load-balance lb-method balance-algorithm balance upstream-hash-by", readBalance}},
	Write:    writeBalance,
	Describe: describeBalance,
}

func parseBalance(text string, s *Settings) error {
	switch method := Balance(strings.ToLower(text)); method {
	case LeastConn, RoundRobin, BySource:
		s.Balance = method
		return nil
	}
	return errors.New("is not known; write leastconn, roundrobin or source")
}

var foreignMethods = map[string]Balance{
	"roundrobin": RoundRobin, "round_robin": RoundRobin,
	"leastconn": LeastConn, "least_conn": LeastConn,
	"source": BySource, "ip_hash": BySource, "$remote_addr": BySource, "$binary_remote_addr": BySource,
}

func readBalance(in Foreign, s *Settings) error {
	method, known := foreignMethods[in.Word]
	if !known {
		return Skip{}
	}
	conflicts := s.Balance != "" && s.Balance != method
	// In ingress-nginx, a hash wins over load-balance.
	if conflicts && method != BySource {
		return Skip{"another key says otherwise; use " + BalanceKey}
	}
	s.Balance = method
	return nil
}

func writeBalance(s Settings, b *Backend) {
	b.Doc.Balance = string(cmp.Or(s.Balance, LeastConn))
	if s.Balance == BySource {
		// Unlike a stick table, a hash outlives a reload, and all instances
		// agree on it.
		b.Lines = append(b.Lines, "hash-type consistent")
	}
}

func describeBalance(b *edgelbclient.Backend, _ []string) []string {
	switch Balance(b.Balance) {
	case LeastConn:
		return nil
	case BySource:
		return []string{"each client address stays with one server"}
	}
	return []string{"balanced by " + cmp.Or(b.Balance, string(RoundRobin))}
}
