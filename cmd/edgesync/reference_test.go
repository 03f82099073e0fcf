package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The generators are tests so that they see the commands without being shipped.
var writeReference = flag.Bool("write-reference", false, "write the files that are generated from the commands")

const (
	generatedNote = `Generated from the commands by "make docs".`
	exitNote      = `A command exits with 0 on success and 1 on an error. One that looks for differences, such as plan, exits with 2 if it finds some.`
)

func TestReferenceIsCurrent(t *testing.T) {
	root := newRoot()
	root.InitDefaultCompletionCmd()
	for name, want := range map[string]string{
		"docs/reference/commands.md": markdownReference(root),
		"deploy/edgesync.1":          manPage(root),
		"deploy/config.yaml":         exampleConfig(newRun().Flags()),
	} {
		path := filepath.Join("..", "..", name)
		if *writeReference {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		got, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := gocmp.Diff(string(got), want); diff != "" {
			t.Errorf(`%s is stale; run "make docs" (-committed +generated):`+"\n%s", name, diff)
		}
	}
}

// commands returns those below cmd that do something, by name.
func commands(cmd *cobra.Command) (all []*cobra.Command) {
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() && sub.Runnable() {
			all = append(all, sub)
		}
		all = append(all, commands(sub)...)
	}
	return all
}

// option is a flag as a manual shows it.
type option struct {
	*pflag.Flag
	// syntax is as "-o, --output format". initial is "" for a zero value.
	syntax, takes, meaning, initial string
}

func options(flags *pflag.FlagSet) (all []option) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden || f.Name == "help" {
			return
		}
		o := option{Flag: f}
		o.takes, o.meaning = pflag.UnquoteUsage(f)
		o.syntax = strings.TrimSpace("--" + f.Name + " " + o.takes)
		if f.Shorthand != "" {
			o.syntax = "-" + f.Shorthand + ", " + o.syntax
		}
		if !slices.Contains([]string{"false", "0", "0s", "[]"}, f.DefValue) {
			o.initial = f.DefValue
		}
		all = append(all, o)
	})
	return all
}

func description(cmd *cobra.Command) string {
	return strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+"."))
}

var markdownText = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "<", `\<`, "[", `\[`, "$", `\$`)

func markdownReference(root *cobra.Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, "<!-- %s -->\n\n# Commands\n\n%s\n\n| Command | Does |\n| --- | --- |\n", generatedNote, exitNote)
	for _, cmd := range commands(root) {
		name := strings.TrimPrefix(cmd.CommandPath(), "edgesync ")
		fmt.Fprintf(&b, "| [%s](#%s) | %s |\n", name, strings.ReplaceAll(name, " ", "-"), markdownText.Replace(cmd.Short))
	}
	for _, cmd := range commands(root) {
		// Help is laid out for a terminal, and stays so.
		fmt.Fprintf(&b, "\n## %s\n\n```text\n%s\n\n%s\n```\n", strings.TrimPrefix(cmd.CommandPath(), "edgesync "), cmd.UseLine(), description(cmd))
		for i, o := range options(cmd.Flags()) {
			if i == 0 {
				b.WriteString("\n| Flag | Default | Meaning |\n| --- | --- | --- |\n")
			}
			if o.initial != "" {
				o.initial = "`" + o.initial + "`"
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", strings.ReplaceAll(o.syntax, "|", `\|`), o.initial, markdownText.Replace(o.meaning))
		}
		if cmd.Example != "" {
			fmt.Fprintf(&b, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		}
	}
	return b.String()
}

// roff keeps text from being read as requests or escapes.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\t", "    ").Replace(text)
	return strings.ReplaceAll("\n"+text, "\n.", "\n\\&.")[1:]
}

func manPage(root *cobra.Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, ".\\\" %s\n.TH EDGESYNC 1 \"\" edgesync\n.nh\n.ad l\n.SH NAME\nedgesync \\- %s\n", generatedNote, roff(root.Short))
	b.WriteString(".SH SYNOPSIS\n.B edgesync\n.I command\n.RI [ flags ]\n.SH COMMANDS\n")
	for _, cmd := range commands(root) {
		fmt.Fprintf(&b, ".SS %s\n", roff(cmd.UseLine()))
		for paragraph := range strings.SplitSeq(description(cmd), "\n\n") {
			if laidOut := strings.Contains(paragraph, "  ") || strings.Contains(paragraph, "\t"); laidOut {
				fmt.Fprintf(&b, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
			} else {
				fmt.Fprintf(&b, ".PP\n%s\n", roff(paragraph))
			}
		}
		for _, o := range options(cmd.Flags()) {
			if o.initial != "" {
				o.meaning += " (default " + o.initial + ")"
			}
			fmt.Fprintf(&b, ".TP\n\\fB%s\\fR\n%s\n", roff(o.syntax), roff(o.meaning))
		}
		if cmd.Example != "" {
			fmt.Fprintf(&b, ".PP\nExamples:\n.PP\n.nf\n%s\n.fi\n", roff(cmd.Example))
		}
	}
	fmt.Fprintf(&b, `.SH EXIT STATUS
%s
.SH FILES
.TP
.I /etc/edgesync/config.yaml
The settings of the systemd unit.
.TP
.I %s
The store, and the socket through which commands reach the daemon.
.TP
.I /usr/share/doc/edgesync
The manual.
`, roff(exitNote), defaultDataDir)
	return b.String()
}

// firstKeys are those that an installation on a master starts with.
var firstKeys = []string{"kubernetes-cluster-framework-name", "kubeconfig", "service-account-file"}

func exampleConfig(flags *pflag.FlagSet) string {
	var b strings.Builder
	b.WriteString(comment(`Settings of "edgesync run". Each key is a flag's name and has a variable too: data-dir has EDGESYNC_DATA_DIR. ` +
		`A flag wins over a variable, and that over a key. An unknown key is an error.`))
	b.WriteString("#\n" + comment(`Each key is shown with its default. On a master, set the first three; `+
		`check with "edgesync doctor --config FILE", and restart the daemon after a change.`))
	all := options(flags)
	rank := func(o option) uint { return uint(slices.Index(firstKeys, o.Name)) } // the others come last
	slices.SortStableFunc(all, func(a, b option) int { return cmp.Compare(rank(a), rank(b)) })
	for _, o := range all {
		if o.Name == "config" {
			continue
		}
		value := strings.Trim(o.DefValue, "[]")
		if strings.HasPrefix(value, ":") {
			value = fmt.Sprintf("%q", value)
		}
		fmt.Fprintf(&b, "\n%s%s\n", comment(strings.ReplaceAll(o.meaning, "--", "")), strings.TrimSpace("#"+o.Name+": "+value))
	}
	return b.String()
}

func comment(text string) (lines string) {
	line := "#"
	for word := range strings.FieldsSeq(text) {
		if len(line)+len(word) >= 80 {
			lines, line = lines+line+"\n", "#"
		}
		line += " " + word
	}
	return lines + line + "\n"
}
