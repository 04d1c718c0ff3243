package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestHeartbeatsGoOnAfterAFailureAndEndWithAStoppingOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()
		var sent []string
		Run(ctx, Config{}, heartbeat.Facts{Hostname: "db-1"}, func(ctx context.Context, beat heartbeat.Beat) error {
			sent = append(sent, fmt.Sprint(time.Since(start), " ", beat.Facts.Hostname, " ", beat.Stopping, " ", ctx.Err()))
			return errors.New("the server is down")
		}, slog.Default())
		want := []string{"0s db-1 false <nil>", "10s db-1 false <nil>", "20s db-1 false <nil>", "25s db-1 true <nil>"}
		if !slices.Equal(sent, want) {
			t.Errorf("it sent %q", sent)
		}
	})
}

func TestAChangeOfStatusIsSentAtOnceWhileAnotherCheckHangs(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hangs" {
			<-r.Context().Done()
			return
		}
		<-release
	}))
	t.Cleanup(server.Close)
	config := Config{Interval: time.Hour, Checks: []Check{
		{Name: "slow", HTTP: server.URL + "/hangs", Timeout: time.Hour},
		{Name: "web", HTTP: server.URL, Timeout: time.Hour, Endpoint: "192.0.2.5:80"},
	}}
	var last atomic.Pointer[heartbeat.Beat]
	labtest.Background(t, func(ctx context.Context) {
		Run(ctx, config, heartbeat.Facts{}, func(_ context.Context, beat heartbeat.Beat) error {
			last.Store(&beat)
			return nil
		}, slog.Default())
	})

	labtest.Eventually(t, "the first heartbeat is sent", func() bool { return last.Load() != nil })
	close(release)
	want := []heartbeat.Check{
		{Name: "slow", Status: corev1.ConditionUnknown, Message: "Not checked yet."},
		{Name: "web", Status: corev1.ConditionTrue, Endpoint: "192.0.2.5:80"},
	}
	labtest.Eventually(t, "the change is sent", func() bool { return slices.Equal(last.Load().Checks, want) })
}

func TestACheckFailsOnlyAfterEnoughFailuresInARow(t *testing.T) {
	for _, test := range []struct {
		threshold int
		// runs has + for a pass and - for a failure, and statuses the first letter of the status after each.
		runs, statuses string
	}{
		{0, "-+-", "FTF"},
		{3, "----", "UUFF"},
		{3, "+--+--", "TTTTTT"},
		{2, "+--+", "TTFT"},
	} {
		results := newResults([]Check{{Name: "disk", Failures: test.threshold}})
		statuses := ""
		for _, run := range test.runs {
			var err error
			if run == '-' {
				err = errors.New("\xff" + strings.Repeat("long ", 100))
			}
			results.record(0, err)
			statuses += string(results.current()[0].Status[0])
			labtest.Must(t, heartbeat.Beat{Checks: results.current()}.Validate())
		}
		if statuses != test.statuses {
			t.Errorf("%+v gave %s", test, statuses)
		}
	}
}

// expectError wants no error if words is empty.
func expectError(t *testing.T, what string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%s gave %v, want %q", what, err, words)
	}
}

func TestNetworkProbes(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler("/missing", http.StatusFound))
	mux.HandleFunc("/hangs", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	server := httptest.NewServer(mux)
	defer server.Close()
	port := Check{TCP: server.Listener.Addr().String()}

	expectError(t, "a redirect", Check{HTTP: server.URL + "/moved"}.run(t.Context()), "")
	expectError(t, "a missing page", Check{HTTP: server.URL + "/missing"}.run(t.Context()), "it answered 404")
	expectError(t, "a hung server", Check{HTTP: server.URL + "/hangs", Timeout: time.Millisecond}.run(t.Context()), "no answer within 1ms")
	expectError(t, "an open port", port.run(t.Context()), "")
	server.Close()
	expectError(t, "a closed port", port.run(t.Context()), "refused")
}

func TestCommandProbes(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		labtest.Missing(t, err)
	}
	for script, want := range map[string]string{
		"echo fine":                         "",
		"echo disk; echo full >&2; exit 3":  "disk full (exit status 3)",
		"printf y; printf %0900d 0; exit 1": "y" + strings.Repeat("0", maxOutputBytes-1) + " (exit status 1)",
	} {
		expectError(t, script, Check{Command: []string{"sh", "-c", script}}.run(t.Context()), want)
	}
	expectError(t, "a hung command", Check{Command: []string{"sleep", "600"}, Timeout: time.Millisecond}.run(t.Context()), "no answer within 1ms")
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	labtest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestABadConfigurationIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "",
		"{interval: 5s, checks: [{name: a, command: [ls], failures: 2}, {name: b, tcp: 'db:5432'}]}": "",
		"interval: 1ms":                                                "at least 100ms",
		"intervall: 5s":                                                "intervall is not known",
		"checks: [{name: a}]":                                          "exactly one of",
		"checks: [{command: [ls]}]":                                    "the name",
		"checks: [{name: a, tcp: db}]":                                 "host:port",
		"checks: [{name: a, http: db/ready}]":                          "must begin with http",
		"checks: [{name: a, command: [ls], tcp: 'db:1'}]":              "exactly one of",
		"checks: [{name: a, command: [ls], failures: -1}]":             "negative",
		"checks: [{name: a, command: [ls]}, {name: a, command: [ls]}]": "check 2: an earlier check",
	} {
		_, err := LoadConfig(writeFile(t, text))
		expectError(t, text, err, want)
	}
}

func TestTheSenderChecksTheServerAndRereadsItsToken(t *testing.T) {
	address, authority := labtest.ServeTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var beat heartbeat.Beat
		switch {
		case r.Header.Get("Authorization") != "Bearer new":
			http.Error(w, "unknown token", http.StatusUnauthorized)
		case r.URL.Path != "/base/api/v1/heartbeat" || json.NewDecoder(r.Body).Decode(&beat) != nil || beat.Facts.AgentVersion != "v1":
			w.WriteHeader(http.StatusBadRequest)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	}))
	beat := heartbeat.Beat{Facts: Facts("v1")}
	tokenFile := writeFile(t, "old\n")
	untrusting, err := NewSender(address, tokenFile, "")
	labtest.Must(t, err)
	expectError(t, "an unknown authority", untrusting(t.Context(), beat), "certificate")

	send, err := NewSender(address+"/base/", tokenFile, writeFile(t, string(authority)))
	labtest.Must(t, err)
	expectError(t, "the old token", send(t.Context(), beat), "401 unknown token")
	labtest.Must(t, os.WriteFile(tokenFile, []byte("new"), 0o600))
	expectError(t, "the new token", send(t.Context(), beat), "")
}
