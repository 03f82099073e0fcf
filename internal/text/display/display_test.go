package display_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/text/display"
)

func TestGuarantee7NothingSteersATerminal(t *testing.T) {
	const hostile = "é \x1b[2J\r\n\t\u009b\u202e\x7f\U000e0041"
	if got, want := display.Text(hostile+"\xff"), `é \x1b[2J\r\n\t\u009b\u202e\x7f\U000e0041\ufffd`; got != want {
		t.Errorf("the text is %s, want %s", got, want)
	}

	var out bytes.Buffer
	var back string
	if err := display.JSON(&out, hostile); err != nil {
		t.Fatal(err)
	}
	line := strings.TrimSuffix(out.String(), "\n")
	if err := json.Unmarshal(out.Bytes(), &back); err != nil || back != hostile || display.Text(line) != line {
		t.Errorf("the JSON is %q, which reads back as %q, %v", line, back, err)
	}
}

func TestCellsThatASpreadsheetWouldRunStayText(t *testing.T) {
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "＝1": "'＝1",
		"\t=1": `\t=1`, "a\r\n=1": `a\r\n=1`, `a;=1;"@b`: `a;'=1;'"@b`,
		"": "", "a=b; c-d": "a=b; c-d", "2026-03-01T14:05:00Z": "2026-03-01T14:05:00Z",
	} {
		if got := display.Cell(cell); got != want {
			t.Errorf("%q becomes %q, want %q", cell, got, want)
		}
	}
}
