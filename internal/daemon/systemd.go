package daemon

import (
	"context"
	"os"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/internal/text/display"
)

// maxStatus keeps a message within the 4096 bytes that systemd reads.
const maxStatus = 500

// systemdService is a daemon as systemd is to see it.
type systemdService struct {
	// Status is the line that "systemctl status" shows.
	Status func() string
	// Alive returns nil once the daemon has shown that it still works. While it
	// blocks or fails, the watchdog is not fed. It must not depend on other
	// programs, whose outage a restart would not mend.
	Alive func() error
	Log   zerolog.Logger
}

// Run says that the service is ready, keeps its status and its watchdog up to
// date, and says that it is stopping when ctx ends. Outside systemd it returns
// at once. It always returns nil: the daemon works without being heard.
func (s systemdService) Run(ctx context.Context) error {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return nil
	}
	period := time.Second
	watchdog, err := sd.SdWatchdogEnabled(false)
	if err != nil {
		s.Log.Warn().Err(err).Msg("cannot read the settings of systemd's watchdog")
	}
	if watchdog > 0 {
		period = min(period, watchdog/4)
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()

	sending := failures{log: s.Log, message: "cannot notify systemd"}
	checking := failures{log: s.Log, message: "the daemon does not work; systemd's watchdog will restart it"}
	send := func(lines ...string) bool {
		_, err := sd.SdNotify(false, strings.Join(lines, "\n"))
		return sending.ok(err)
	}
	var told string // the last status that arrived
	for {
		var lines []string
		if told == "" {
			lines = append(lines, sd.SdNotifyReady)
		}
		status := statusLine(s.Status())
		if status != told {
			lines = append(lines, status)
		}
		if len(lines) > 0 && send(lines...) {
			told = status
		}
		if watchdog > 0 && checking.ok(s.Alive()) {
			send(sd.SdNotifyWatchdog)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			send(sd.SdNotifyStopping, statusLine("stopping"))
			return nil
		}
	}
}

// statusLine keeps a server's words from becoming further lines of the protocol.
func statusLine(text string) string {
	text = display.Text(strings.Join(strings.Fields(text), " "))
	if len(text) > maxStatus {
		text = strings.ToValidUTF8(text[:maxStatus], "") + "..."
	}
	return "STATUS=" + text
}

// failures logs the first error of each run of them.
type failures struct {
	log     zerolog.Logger
	message string
	failing bool
}

func (f *failures) ok(err error) bool {
	if err != nil && !f.failing {
		f.log.Error().Err(err).Msg(f.message)
	}
	f.failing = err != nil
	return err == nil
}
