package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// outputFormat is the value of -o.
type outputFormat string

const (
	textOutput outputFormat = "text"
	jsonOutput outputFormat = "json"
	csvOutput  outputFormat = "csv"
)

// register adds -o for text or JSON.
func (o *outputFormat) register(cmd *cobra.Command) {
	o.registerAmong(cmd, "text or json", textOutput, jsonOutput)
}

// registerAmong adds -o for some formats, of which the first is the default.
func (o *outputFormat) registerAmong(cmd *cobra.Command, usage string, choices ...outputFormat) {
	*o = choices[0]
	cmd.Flags().VarP(&outputFlag{o, choices, usage}, "output", "o", usage)
}

type outputFlag struct {
	format  *outputFormat
	choices []outputFormat
	usage   string
}

func (f *outputFlag) String() string { return string(*f.format) }
func (f *outputFlag) Type() string   { return "format" }

func (f *outputFlag) Set(value string) error {
	format := outputFormat(strings.ToLower(value))
	if format == "jsonl" && f.choices[0] == jsonOutput {
		format = jsonOutput // export's JSON is lines
	}
	if !slices.Contains(f.choices, format) {
		return errors.New("write " + f.usage)
	}
	*f.format = format
	return nil
}
