package textfile

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

func asUTF16(order binary.AppendByteOrder, s string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestDecodeGivesOneTextForEveryWayOfSaving(t *testing.T) {
	const want = "a: é\nb: 😀\n"
	windows := strings.ReplaceAll(want, "\n", "\r\n")
	var utf32 []byte
	for _, r := range byteOrderMark + want {
		utf32 = binary.LittleEndian.AppendUint32(utf32, uint32(r))
	}
	for name, saved := range map[string]string{
		"plain":                 want,
		"UTF-8 mark":            byteOrderMark + want,
		"CRLF":                  windows,
		"CR":                    strings.ReplaceAll(want, "\n", "\r"),
		"two marked files":      byteOrderMark + "a: é\n" + byteOrderMark + "b: 😀\n",
		"UTF-16 LE":             asUTF16(binary.LittleEndian, byteOrderMark+windows),
		"UTF-16 BE":             asUTF16(binary.BigEndian, byteOrderMark+want),
		"UTF-16 LE and no mark": asUTF16(binary.LittleEndian, want),
		"UTF-16 BE and no mark": asUTF16(binary.BigEndian, want),
		"UTF-32":                string(utf32),
	} {
		if got, err := Decode([]byte(saved)); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestDecodeRefusesWhatIsNotText(t *testing.T) {
	for saved, want := range map[string]string{
		"a\ncaf\xe9\nb\n": "line 2: is neither UTF-8 nor UTF-16",
		"ab\n\n\x00\x00":  "line 3: holds a NUL byte",
		"\xff\xfea\x00b":  "is UTF-16 that ends in mid-character",
	} {
		if _, err := Decode([]byte(saved)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", saved, err, want)
		}
	}
}

func TestReadFileKeepsToItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	if _, err := ReadFile(path, 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: got %v", err)
	}
	if err := os.WriteFile(path, []byte("four"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadFile(path, 4); err != nil || string(got) != "four" {
		t.Errorf("at the limit: got %q, %v", got, err)
	}
	if _, err := ReadFile(path, 3); err == nil || err.Error() != path+": is larger than the limit of 3 bytes" {
		t.Errorf("past the limit: got %v", err)
	}
}
