package annotation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/model"
)

func constrained(text string) Config {
	return Config{Spec: model.PoolSpec{Constraints: &text}}
}

func TestConstraintsAsText(t *testing.T) {
	var cases []parseCase
	for text, warning := range map[string]string{
		`hostname:UNIQUE`:                             "",
		`hostname:unique, @zone:GROUP_BY:3`:           "",
		`rack:LIKE:r[0-9]{1\,2}\:a,kind:IS:edge`:      "",
		`[["hostname", "MAX_PER", "1"]]`:              "",
		`[["hostname","MAX_PER",1],["a","GROUP_BY"]]`: "",
		`["hostname","UNLIKE","10.0.0.(1|2)"]`:        "",
		`[]`:                                          "",
		`rack:LIKE:(?!spare).*`:                       "cannot be checked here",
		`rack:CLUSTER`:                                "has no value",
		`hostname:UNIQUE:2`:                           "use MAX_PER",
		`[[\"hostname\",\"UNIQUE\"]]`:                 "backslash before its quotes",
	} {
		cases = append(cases, parseCase{name: text + " is kept as typed", obj: service(fmt.Sprintf("constraints: %q", text)), want: constrained(text), warning: warning})
	}
	for text, reason := range map[string]string{
		`hostname`:                          "is not field:OPERATOR[:value]",
		`hostname UNIQUE`:                   "is not field:OPERATOR[:value]",
		`hostname:UNIQUE,`:                  "is not field:OPERATOR[:value]",
		`"hostname:UNIQUE"`:                 "is not field:OPERATOR[:value]",
		`hostname:UNIQE`:                    `unknown operator "UNIQE" (the nearest is UNIQUE)`,
		`hostname:MAX_PER`:                  "needs a value",
		`hostname:MAX_PER:two`:              "needs a count",
		`zone:GROUP_BY:0`:                   "needs a count",
		`a:IS:b c:UNIQUE`:                   "more than three parts",
		"a:IS:b\nc":                         "control character",
		`rack:LIKE:*`:                       "is not a regular expression",
		`rack:LIKE:(a`:                      "is not a regular expression",
		`[['hostname','UNIQUE']]`:           "is not a JSON list",
		`[["hostname","UNIQUE"]`:            "is not a JSON list",
		`[[]]`:                              "is not field:OPERATOR[:value]",
		"a:IS:" + strings.Repeat("b", 5000): "is longer than",
	} {
		cases = append(cases, parseCase{name: quote(text) + " is refused", obj: service(fmt.Sprintf("constraints: %q", text)), err: reason})
	}
	run(t, cases)
}

func TestConstraintsAsStructure(t *testing.T) {
	both := constrained(`[["hostname","MAX_PER","1"],["@zone","GROUP_BY"]]`)
	run(t, []parseCase{
		{name: "JSON without quotes around it", obj: service(`constraints: [["hostname", "MAX_PER", 1], ["@zone", "GROUP_BY"]]`), want: both},
		{name: "a list of strings", obj: service("constraints:\n- hostname:MAX_PER:1\n- '@zone:GROUP_BY'"), want: both},
		{name: "one rule's parts", obj: service("constraints: [hostname, UNIQUE]"), want: constrained(`[["hostname","UNIQUE"]]`)},
		{name: "an empty list asks for none", obj: service("constraints: []"), want: constrained("[]")},
		{name: "a list is checked too", obj: service("constraints: [[hostname, SINGLE]]"), err: "unknown operator"},
		{name: "a mapping is refused", obj: service("constraints: {hostname: UNIQUE}"), err: "write a string or a list"},
	})
}

func TestGuidesSpellingOfConstraints(t *testing.T) {
	run(t, []parseCase{
		{name: "is accepted", obj: service("contraints: hostname:UNIQUE"), want: constrained("hostname:UNIQUE"), warning: "dklb would refuse it"},
		{name: "is refused beside the right one", obj: service("contraints: a:UNIQUE\nconstraints: b:UNIQUE"), err: "line 2: constraints: is given twice", warning: "dklb would refuse it"},
	})
}
