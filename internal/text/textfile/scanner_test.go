package textfile

import (
	"bufio"
	"strings"
	"testing"

	"golang.org/x/text/transform"
)

func TestALongLineIsSearchedOnlyAFewTimes(t *testing.T) {
	line := strings.Repeat("a", 1<<20)
	lines := NewScanner(transform.NewReader(strings.NewReader(line+"\n"), transform.Nop), 4<<20)
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		searched += len(data)
		return bufio.ScanLines(data, atEOF)
	})
	if !lines.Scan() || lines.Text() != line {
		t.Fatalf("read %d bytes: %v", len(lines.Bytes()), lines.Err())
	}
	if searched > 4*len(line) {
		t.Errorf("it is searched %d times over", searched/len(line))
	}
}
