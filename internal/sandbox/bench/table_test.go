package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestTableSaysWhichTargetsAreMissed(t *testing.T) {
	var got strings.Builder
	err := Write(&got, []Row{
		Against("At the limit", 1500*time.Millisecond, 500*time.Millisecond, 3),
		Against("Past it", 8*time.Millisecond, 5*time.Millisecond, 1.5),
		{Work: "No target", Measured: Count(1_002_003)},
	})
	want := `| Work | Measured | Floor | Ratio | Target | Result |
| --- | --- | --- | --- | --- | --- |
| At the limit | 1.50 s | 500 ms | 3.00× | 3× or less | met |
| Past it | 8.0 ms | 5.0 ms | 1.60× | 1.5× or less | **missed** |
| No target | 1,002,003 |  |  |  |  |
`
	if diff := cmp.Diff(want, got.String()); err != nil || diff != "" {
		t.Errorf("error %v, table (-want +got):\n%s", err, diff)
	}
}

func TestPercentileIsTheNearestRank(t *testing.T) {
	var samples []int
	for n := 200; n > 0; n-- {
		samples = append(samples, n)
	}
	for p, want := range map[float64]int{0: 1, 50: 100, 99: 198, 100: 200} {
		if got := Percentile(samples, p); got != want {
			t.Errorf("percentile %g of 1 to 200 is %d, want %d", p, got, want)
		}
	}
}

func TestSelectRefusesAnUnknownName(t *testing.T) {
	_, err := Select([]Suite{{Name: "pool"}, {Name: "log"}}, []string{"log", "pol"})
	if err == nil || !strings.Contains(err.Error(), `"pol"`) || !strings.Contains(err.Error(), "pool, log") {
		t.Errorf("got %v, want an error with the name and the choices", err)
	}
}
