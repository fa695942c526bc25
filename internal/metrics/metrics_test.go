package metrics

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestEndpoints(t *testing.T) {
	timer := NewMergeTimer("test")
	if allocs := testing.AllocsPerRun(1, func() { timer.Observe(4, time.Millisecond) }); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
	handler := Handler(func() error { return errors.New("shard s0 is down") })
	for path, want := range map[string]struct {
		code int
		text string
	}{
		"/metrics": {http.StatusOK, `riffle_merge_duration_seconds_sum{fanout="3-4",plan="test"} 0.00`},
		"/healthz": {http.StatusOK, "ok"},
		"/readyz":  {http.StatusServiceUnavailable, "s0"},
	} {
		reply := httptest.NewRecorder()
		if handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil)); reply.Code != want.code || !strings.Contains(reply.Body.String(), want.text) {
			t.Errorf("%s: got %d %s", path, reply.Code, reply.Body)
		}
	}
}
