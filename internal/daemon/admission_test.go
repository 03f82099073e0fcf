package daemon

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestTakenAdmissionPortIsAnErrorOnlyIfItWasChosen(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, isDefault := range []bool{true, false} {
		var logs strings.Builder
		d := &daemon{log: zerolog.New(&logs), options: Options{Admission: Admission{Listen: taken.Addr().String(), ListenIsDefault: isDefault}}}
		err := d.startAdmission(func(func(context.Context) error) { t.Error("a part was started") })
		if (err == nil) != isDefault || strings.Contains(logs.String(), "stays off") != isDefault {
			t.Errorf("default %v: error %v, logs %q", isDefault, err, logs.String())
		}
	}
}
