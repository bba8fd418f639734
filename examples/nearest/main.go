// Nearest is an HTTP service that finds which of a million random points is closest to a query. All its handlers share
// one device, and each request has a timeout.
//
//	go run ./examples/nearest &
//	curl 'http://127.0.0.1:8080/nearest?to=0.1,0.2,0.3,0.4'
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/doorbell/doorbell"
)

// maxCoordinate keeps squared distances within a float32.
const maxCoordinate = 1e15

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "`address` to serve on")
	count := flag.Int("points", 1_000_000, "number of points")
	dimensions := flag.Int("dimensions", 4, "coordinates of a point")
	timeout := flag.Duration("timeout", time.Second, "for each request")
	flag.Parse()
	if flag.NArg() > 0 || *count < 1 || *dimensions < 1 || *timeout <= 0 {
		fmt.Fprintln(os.Stderr, "nearest takes only flags, and their numbers must be positive.")
		flag.Usage()
		os.Exit(2)
	}
	if err := serve(*address, randomPoints(*count, *dimensions), *timeout); err != nil {
		log.Fatal(err)
	}
}

func randomPoints(count, dimensions int) [][]float32 {
	random := rand.New(rand.NewPCG(1, uint64(count)))
	points := make([][]float32, count)
	for i := range points {
		for range dimensions {
			points[i] = append(points[i], random.Float32())
		}
	}
	return points
}

// serve runs until it is interrupted, and then lets the requests that it has finish.
func serve(address string, points [][]float32, timeout time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	device, err := doorbell.Open("")
	if err != nil {
		return err
	}
	defer device.Close()
	x, err := newIndex(ctx, device, points)
	if err != nil {
		return err
	}
	defer x.close()

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("serving %d points from %s at http://%v/nearest", len(points), device.Info().Model, listener.Addr())
	server := &http.Server{Handler: newHandler(x, points, timeout), ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}

type answer struct {
	Index    int       `json:"index"`
	Point    []float32 `json:"point"`
	Distance float64   `json:"distance"`
}

func newHandler(x *index, points [][]float32, timeout time.Duration) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /nearest", func(w http.ResponseWriter, r *http.Request) {
		query, err := parsePoint(r.FormValue("to"), x.dimensions)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		switch i, distance, err := x.nearest(ctx, query); {
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
			http.Error(w, "the search timed out", http.StatusServiceUnavailable)
		case err != nil:
			log.Print(err)
			http.Error(w, "the search failed", http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer{i, points[i], distance}) // it fails only if the client has gone
		}
	})
	return mux
}

func parsePoint(text string, dimensions int) (point []float32, err error) {
	fields := strings.Split(text, ",")
	if len(fields) != dimensions {
		return nil, fmt.Errorf("want ?to= with %d numbers, separated by commas", dimensions)
	}
	for _, field := range fields {
		coordinate, err := strconv.ParseFloat(field, 32)
		if err != nil || math.IsNaN(coordinate) || math.Abs(coordinate) > maxCoordinate {
			return nil, fmt.Errorf("%q is not a number within ±%g", field, maxCoordinate)
		}
		point = append(point, float32(coordinate))
	}
	return point, nil
}
