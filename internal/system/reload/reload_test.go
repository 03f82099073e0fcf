package reload

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

func loaderOf(path string) Loader[string] {
	return func(uses func(string)) (string, error) {
		uses(path)
		text, err := os.ReadFile(path)
		if err == nil && len(text) == 0 {
			err = errors.New("empty")
		}
		return string(text), err
	}
}

func TestValueFollowsItsFileAndOutlastsABadOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "token")
		write := func(text string) {
			if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0))); err != nil {
				t.Fatal(err)
			}
		}
		write("one")
		var log strings.Builder
		v, err := New("token", zerolog.New(&log), loaderOf(path))
		if err != nil {
			t.Fatal(err)
		}
		for i, step := range []struct {
			text, want string
			lines      int
		}{{"one", "one", 0}, {"two", "two", 1}, {"", "two", 2}, {"", "two", 2}, {"six", "six", 3}} {
			write(step.text)
			time.Sleep(interval)
			if got := v.Current(); got != step.want || strings.Count(log.String(), "\n") != step.lines {
				t.Errorf("step %d: the value is %q, want %+v; the log:\n%s", i, got, step, &log)
			}
		}
	})
}

func TestPipeIsReadOnce(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	fmt.Fprint(w, "one")
	w.Close()
	v, err := New("token", zerolog.Nop(), loaderOf(fmt.Sprint("/dev/fd/", r.Fd())))
	if err != nil || v.Current() != "one" || v.changed() {
		t.Errorf("a pipe gives %+v and error %v", v, err)
	}
}
