package poolbench

import (
	"net/http"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestBurstIsJudgedByItsClosestWrites(t *testing.T) {
	at := func(ms int, method, pool string) standin.Request {
		return standin.Request{Time: time.UnixMilli(int64(ms)), Method: method, Pool: pool}
	}
	before := []standin.Request{at(0, http.MethodPost, "a"), at(1, http.MethodPost, "b"), at(2, http.MethodPut, "b")}
	for _, c := range []struct {
		name    string
		third   int
		closest string
		met     bool
	}{
		{"other pools, reads and earlier writes do not count", 1500, "500 ms", true},
		{"two close writes miss, however long the burst", 1100, "100 ms", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			burst := []standin.Request{
				at(1000, http.MethodPut, "a"), at(1010, http.MethodPut, "b"), at(1050, http.MethodGet, "a"), at(c.third, http.MethodPut, "a"),
			}
			rows := paceRows(append(before[:3:3], burst...), timed{took: time.Minute, writes: 3}, 1000)
			if got, want := rows[0].Measured, "2 in 60.00 s"; got != want {
				t.Errorf("the writes are given as %q, want %q", got, want)
			}
			if got := rows[1]; got.Measured != c.closest || got.Met != c.met {
				t.Errorf("got %+v, want %s and met %t", got, c.closest, c.met)
			}
		})
	}
}
