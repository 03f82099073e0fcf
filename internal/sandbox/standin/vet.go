package standin

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxWords = 64

// oldDenyStatuses are those that HAProxy 1.8 has a page for. It answers any
// other with 403.
var oldDenyStatuses = []string{"200", "400", "403", "405", "408", "425", "429", "500", "502", "503", "504"}

// laterDirectives came after HAProxy 2.0, the newest that Edge-LB ships.
var laterDirectives = []string{
	"http-request return", "http-response return", "http-after-response",
	"http-error", "http-errors", "errorfiles", "http-check send", "http-check connect",
}

// outwardWords make HAProxy reach or run something that no server line names.
var outwardWords = []string{
	"resolvers", "peers", "mailers", "ring", "log-forward", "program", "fcgi-app", "server-template",
	"dispatch", "transparent", "external-check", "lua-load", "lua-load-per-thread", "daemon", "master-worker",
}

// vetAsOldHAProxy finds what HAProxy 1.8 to 2.0 refuse or get wrong, although
// the newer one that runs here may take it.
func vetAsOldHAProxy(config string) error {
	servers := set[string]{}
	return eachDirective(config, func(words []string) error {
		if len(words) > maxWords {
			return fmt.Errorf("more than %d words", maxWords)
		}
		firstTwo := strings.Join(words[:min(2, len(words))], " ")
		if slices.Contains(laterDirectives, words[0]) || slices.Contains(laterDirectives, firstTwo) {
			return fmt.Errorf("HAProxy 2.0 does not know %q", firstTwo)
		}
		switch words[0] {
		case "backend", "listen":
			clear(servers)
		case "server":
			if !servers.add(firstTwo) {
				return fmt.Errorf("%s is in its backend twice", firstTwo)
			}
		case "http-request":
			return vetDeny(words)
		}
		return nil
	})
}

func vetDeny(words []string) error {
	if len(words) < 3 || words[1] != "deny" && words[1] != "tarpit" {
		return nil
	}
	rest := words[2:]
	if rest[0] == "deny_status" && len(rest) > 1 {
		// HAProxy 2.0 has a page for 421, and 1.8's 403 refuses the request as well.
		if rest[1] != "421" && !slices.Contains(oldDenyStatuses, rest[1]) {
			return fmt.Errorf("HAProxy 1.8 turns deny_status %s into 403", rest[1])
		}
		rest = rest[2:]
	}
	if len(rest) > 0 && rest[0] != "if" && rest[0] != "unless" {
		return fmt.Errorf("HAProxy 2.0 does not know %q after %s", rest[0], words[1])
	}
	return nil
}

// vetStaysLocal refuses the directives by which a pool's free text could make
// HAProxy resolve, dial or listen off loopback. It has to run before HAProxy's
// own check, which resolves names. It guards against accidents, and is no jail.
func vetStaysLocal(config string) error {
	return eachDirective(config, func(words []string) error {
		var addresses []string
		at := func(i int) string { return strings.Join(words[min(i, len(words)):min(i+1, len(words))], "") }
		switch first := words[0]; {
		case slices.Contains(outwardWords, first), first == "option" && slices.Contains(outwardWords, at(1)):
			return errors.New("the stand-in does not run directives that could leave loopback")
		case first == "bind":
			addresses = strings.Split(at(1), ",")
		case first == "stats" && at(1) == "socket":
			addresses = []string{at(2)}
		case first == "source", first == "log" && !slices.Contains([]string{"global", "stdout", "stderr"}, at(1)):
			addresses = []string{at(1)}
		case first == "server", first == "default-server":
			if first == "server" {
				addresses = []string{at(2)}
			}
			for i, word := range words {
				if slices.Contains([]string{"addr", "agent-addr", "socks4", "source"}, word) {
					addresses = append(addresses, at(i+1))
				}
			}
		case first == "http-request" && at(1) == "set-dst", first == "tcp-request" && at(2) == "set-dst":
			return errors.New("the stand-in does not run set-dst, which could leave loopback")
		case first == "tcp-check":
			if i := slices.Index(words, "addr"); i >= 0 {
				addresses = []string{at(i + 1)}
			}
		}
		for _, address := range addresses {
			if !isLoopback(address) && !strings.HasPrefix(address, "fd@") {
				return fmt.Errorf("the stand-in stays on loopback, and %q is not there", address)
			}
		}
		return nil
	})
}

func eachDirective(config string, check func(words []string) error) error {
	for i, line := range strings.Split(config, "\n") {
		if words := splitWords(line); len(words) > 0 {
			if err := check(words); err != nil {
				return fmt.Errorf("haproxy.cfg line %d: %w", i+1, err)
			}
		}
	}
	return nil
}

// splitWords splits a line as HAProxy does: at blanks outside quotes, up to a
// comment. Variables are not expanded.
func splitWords(line string) []string {
	var words []string
	var word []byte
	var quote byte
	flush := func() {
		if len(word) > 0 {
			words = append(words, string(word))
			word = word[:0]
		}
	}
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(line):
			if b, err := strconv.ParseUint(line[i+2:min(i+4, len(line))], 16, 8); line[i+1] == 'x' && err == nil {
				word = append(word, byte(b))
				i += 3
			} else {
				word = append(word, line[i+1])
				i++
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			quote = c
		case c == '#':
			i = len(line)
		case strings.IndexByte(" \t\r\v\f", c) >= 0:
			flush()
		default:
			word = append(word, c)
		}
	}
	flush()
	return words
}
