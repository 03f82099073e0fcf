package edgelbclient_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
)

func TestPoolReaderDecodesOnlyWhatHasChanged(t *testing.T) {
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// The replies are equally long, and differ only far from their start.
		fmt.Fprintf(w, `{"name":"web","role":%q,"count":%d}`+"\n", strings.Repeat("x", 200_000), count.Load())
	}))
	defer server.Close()
	client, err := edgelbclient.New(edgelbclient.Config{BaseURL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	reader := client.PoolReader("web")
	var last *edgelbclient.Pool
	for _, want := range []int{1, 1, 2, 2, 1} {
		unchanged := count.Swap(int64(want)) == int64(want)
		pool, err := reader.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if *pool.Count != want || (pool == last) != unchanged {
			t.Errorf("the count is %d and the last pool is returned: %t; want %d and %t", *pool.Count, pool == last, want, unchanged)
		}
		last = pool
	}
}
