package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/test/must"
)

var points = randomPoints(1000, 3)

func openIndex(t *testing.T) *index {
	t.Helper()
	x := must.Get(newIndex(t.Context(), doorbelltest.Open(t), points))
	t.Cleanup(x.close)
	return x
}

// start serves an index on the loopback interface.
func start(t *testing.T, x *index, timeout time.Duration) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(newHandler(x, points, timeout))
	t.Cleanup(server.Close)
	return server
}

func ask(t *testing.T, server *httptest.Server, to string, wantStatus int) (a answer) {
	t.Helper()
	response, err := server.Client().Get(server.URL + "/nearest?to=" + to)
	if err != nil {
		t.Error(err)
		return a
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&a); response.StatusCode != wantStatus ||
		err != nil && wantStatus == http.StatusOK {
		t.Errorf("to=%s: got %s and error %v, want status %d", to, response.Status, err, wantStatus)
	}
	return a
}

// checkAnswers holds many requests at once against a search on the CPU.
func checkAnswers(t *testing.T, server *httptest.Server) {
	t.Helper()
	var clients sync.WaitGroup
	for _, q := range randomPoints(4*searchers, 3) {
		clients.Go(func() {
			want := answer{Distance: math.Inf(1)}
			for i, p := range points {
				if d := math.Hypot(math.Hypot(float64(p[0]-q[0]), float64(p[1]-q[1])), float64(p[2]-q[2])); d < want.Distance {
					want = answer{i, p, d}
				}
			}
			got := ask(t, server, fmt.Sprintf("%v,%v,%v", q[0], q[1], q[2]), http.StatusOK)
			if got.Index != want.Index || math.Abs(got.Distance-want.Distance) > 1e-6 {
				t.Errorf("nearest to %v is %+v, want %+v", q, got, want)
			}
		})
	}
	clients.Wait()
}

func TestAnswersAgreeWithCPU(t *testing.T) {
	checkAnswers(t, start(t, openIndex(t), time.Minute))
}

func TestBadRequests(t *testing.T) {
	server := start(t, openIndex(t), time.Minute)
	for _, to := range []string{"", "1,2", "1,2,3,4", "1,2,x", "1,2,NaN", "1,2,1e30"} {
		ask(t, server, to, http.StatusBadRequest)
	}
}

func TestRequestsTimeOutOnABusyDeviceAndItRecovers(t *testing.T) {
	x := openIndex(t)
	busy, finish := context.WithCancel(t.Context())
	defer finish()
	for range searchers {
		s := <-x.idle
		must.OK(t, s.queue.Call(t.Context(), func(context.Context) error { <-busy.Done(); return nil }))
		x.idle <- s
	}
	// The first wait for the device, and the rest for a searcher.
	hasty := start(t, x, 5*time.Millisecond)
	for range searchers + 2 {
		ask(t, hasty, "0,0,0", http.StatusServiceUnavailable)
	}
	finish()
	checkAnswers(t, start(t, x, time.Minute))
}
