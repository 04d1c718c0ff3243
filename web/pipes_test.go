package web

import (
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestNoRequestInMemoryIsCancelledByAnEarlierOnesDeadline(t *testing.T) {
	pipes := newPipeListener()
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runtime.Gosched()
		if r.Context().Err() != nil {
			w.WriteHeader(http.StatusGone)
		}
	})}
	go func() { _ = server.Serve(pipes) }()
	defer func() { _ = server.Close() }()

	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return pipes.dial(ctx) }}
	var callers errgroup.Group
	for range 8 {
		callers.Go(func() error {
			for range 1000 {
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://memory", nil)
				response, err := transport.RoundTrip(request)
				if err != nil {
					return err
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				if response.StatusCode != http.StatusOK {
					return context.Canceled
				}
			}
			return nil
		})
	}
	if err := callers.Wait(); err != nil {
		t.Fatal(err)
	}
}
