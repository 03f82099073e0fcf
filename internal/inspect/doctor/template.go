package doctor

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/text/display"
)

func (d *checker) template(ctx context.Context) []Result {
	pools, err := d.ourPools()
	if err != nil {
		return skip(needsEdgeLB)
	}
	const unreadFix = "let the account call Edge-LB's lbtemplate routes, and run again"
	standard, err := d.EdgeLB.DefaultTemplate(ctx)
	if err != nil {
		return warn(err.Error(), unreadFix)
	}
	results := judgeTemplate("the default template", standard, "upgrade Edge-LB, or give each pool a mended template of its own")
	results = append(results, forEach(pools, func(p *edgelbclient.Pool) []Result {
		switch own, err := d.EdgeLB.Template(ctx, p.Name); {
		case err != nil:
			return warn(err.Error(), unreadFix)
		case own != standard:
			return judgeTemplate(fmt.Sprintf("the template of pool %q", p.Name), own,
				fmt.Sprintf("mend it, or go back to the default with DELETE /v2/pools/%s/lbtemplate", p.Name))
		}
		return nil
	})...)
	if len(results) > 0 {
		return results
	}
	return pass("the default template and those of %s write rules as assumed", display.Count(len(pools), "pool"))
}

// joinedByAND finds tests that share one pair of braces. HAProxy has no such
// word, and takes all after the first test for more of its patterns.
var joinedByAND = regexp.MustCompile(`(?m)^\s*use_backend\b.*\{[^{}\n]*\sAND\s`)

// assumptions are what edgesync's pools rely on: a field that the template reads,
// and what it writes for it, if that matters.
var assumptions = []struct {
	field  string
	writes *regexp.Regexp
	// otherwise completes a sentence about the template.
	otherwise string
}{
	{"hostReg", regexp.MustCompile(`hdr\((?i:host)\)( -i -m reg| -m reg -i)|hdr_reg\((?i:host)\) -i`),
		"does not match hostReg as a regular expression on the Host header in any case, so HTTP requests may be misrouted"},
	{"hostReg", regexp.MustCompile(`ssl_fc_sni(_reg|( -i)? -m reg)`),
		"does not match hostReg against the SNI, so HTTPS requests may be routed otherwise than documented"},
	{"pathReg", regexp.MustCompile(`\bpath(_reg| -m reg) +[^- ]`),
		"does not match pathReg as a case-sensitive regular expression on the path, so requests may be misrouted"},
	{"miscStrs", nil, "leaves out miscStrs, so source ranges and redirects are not in force"},
	{"defaultBackend", nil, "leaves out defaultBackend, so Services and default backends get no traffic"},
}

// judgeTemplate never quotes the template, which may hold a password.
func judgeTemplate(which, source, fix string) (results []Result) {
	s, ok := outlineOf(source)
	if !ok {
		return warn(which+" is not a Go template, so nothing is known of it", fix)
	}
	if joinedByAND.MatchString(s.text) {
		results = warn(which+" joins a rule's tests with AND inside one pair of braces, as Edge-LB 1.0 does: "+
			"HAProxy then ignores the path, and sends requests to the wrong backend", fix)
	}
	for _, a := range assumptions {
		readsField := strings.Contains(s.code, strings.ToLower(a.field))
		writesIt := a.writes == nil || a.writes.MatchString(s.text)
		if !readsField || !writesIt {
			results = append(results, warn(which+" "+a.otherwise, fix)...)
		}
	}
	return results
}

// outline is a template without its comments. It cannot be run, since its data and
// functions are Edge-LB's own.
type outline struct {
	// text is what it would write if it took each branch once, with a letter for
	// each value.
	text string
	// code is all of its actions, in lower case.
	code string
}

var (
	haproxyComment = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	blanks         = regexp.MustCompile(`[ \t]+`)
)

func outlineOf(source string) (_ outline, ok bool) {
	trees := map[string]*parse.Tree{}
	root := parse.New("lbtemplate")
	root.Mode = parse.SkipFuncCheck
	if _, err := root.Parse(source, "", "", trees); err != nil {
		return outline{}, false
	}

	var text, code strings.Builder
	var walk func(*parse.ListNode)
	branch := func(b *parse.BranchNode) {
		fmt.Fprintln(&code, b.Pipe)
		walk(b.List)
		walk(b.ElseList)
	}
	walk = func(list *parse.ListNode) {
		if list == nil {
			return
		}
		for _, node := range list.Nodes {
			switch node := node.(type) {
			case *parse.TextNode:
				text.Write(node.Text)
			case *parse.IfNode:
				branch(&node.BranchNode)
			case *parse.RangeNode:
				branch(&node.BranchNode)
			case *parse.WithNode:
				branch(&node.BranchNode)
			default:
				text.WriteByte('X')
				fmt.Fprintln(&code, node)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(trees)) {
		walk(trees[name].Root)
		text.WriteByte('\n')
	}
	written := blanks.ReplaceAllString(haproxyComment.ReplaceAllString(text.String(), "$1"), " ")
	return outline{written, strings.ToLower(code.String())}, true
}
