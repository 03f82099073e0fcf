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
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

func asUTF16(order binary.AppendByteOrder, s string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestDecodeGivesOneTextForEveryWayOfSaving(t *testing.T) {
	const want = "a: é\r\nb: 😀\n"
	for name, saved := range map[string]string{
		"plain":      want,
		"UTF-8 mark": byteOrderMark + want,
		"UTF-16 LE":  asUTF16(binary.LittleEndian, byteOrderMark+want),
		"UTF-16 BE":  asUTF16(binary.BigEndian, byteOrderMark+want),
	} {
		if got, err := Decode([]byte(saved)); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestDecodeRefusesWhatIsNotText(t *testing.T) {
	for saved, want := range map[string]string{
		"a\ncaf\xe9\nb\n":                     "line 2: is neither UTF-8 nor UTF-16",
		"ab\n\n\x00\x00":                      "line 3: is neither",
		"a\x00:\x00":                          "line 1: is neither",
		"\xff\xfe\x00\x00a\x00\x00\x00":       "line 1: is neither",
		strings.Repeat("é😀\n", 9999) + "\xe9": "line 10000: is neither",
		"\ufeffa\ncaf\xe9":                    "line 2: is neither UTF-8 nor UTF-16",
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
	text := strings.Repeat("x", 2<<10)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadFile(path, 2<<10); err != nil || string(got) != text {
		t.Errorf("at the limit: got %d bytes, %v", len(got), err)
	}
	if _, err := ReadFile(path, 2<<10-1); err == nil || !strings.HasPrefix(err.Error(), path+": is larger than the limit of 1 KiB") {
		t.Errorf("past the limit: got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("a: é\nb: 😀\n")
	f.Add("\xff\xfea")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Decode([]byte(text))
		if err == nil && !utf8.Valid(got) {
			t.Fatalf("%q is decoded as %q", text, got)
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00"+byteOrderMark) {
			return
		}
		marked := byteOrderMark + text
		for _, saved := range []string{text, marked, asUTF16(binary.LittleEndian, marked), asUTF16(binary.BigEndian, marked)} {
			if got, err := Decode([]byte(saved)); err != nil || string(got) != text {
				t.Errorf("%q is decoded as %q, %v; want %q", saved, got, err, text)
			}
		}
	})
}
