package daemon

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestHoldBehindAnotherIsToldOnlyOnceItIsTheFirst(t *testing.T) {
	var log strings.Builder
	d := standbyIn(t, t.TempDir())
	d.log = zerolog.New(&log)
	for _, c := range []struct {
		hold         hold
		reason, want string
	}{
		{holdDryRun, "dry run", "dry run"},
		{holdDklb, "dklb runs", ""},
		{holdDryRun, "", "dklb runs"},
		{holdDklb, "", "writes resume"},
	} {
		log.Reset()
		d.gate.setHold(c.hold, c.reason)
		d.recordHold()
		if got := log.String(); !strings.Contains(got, c.want) || c.want == "" && got != "" || d.loggedHold() != d.gate.held() {
			t.Errorf("hold %d, %q: it says %q, want %q; the log has %q", c.hold, c.reason, got, c.want, d.loggedHold())
		}
	}
}
