package agent

import (
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

// results holds the state of each check.
type results struct {
	statusChanged chan struct{}

	mu     sync.Mutex
	checks []checkState
}

type checkState struct {
	heartbeat.Check
	consecutiveFailures, failureThreshold int
}

func newResults(checks []Check) *results {
	r := &results{statusChanged: make(chan struct{}, 1)}
	for _, check := range checks {
		r.checks = append(r.checks, checkState{
			Check:            heartbeat.Check{Name: check.Name, Endpoint: check.Endpoint, Status: corev1.ConditionUnknown, Message: "Not checked yet."},
			failureThreshold: check.Failures,
		})
	}
	return r
}

func (r *results) current() (checks []heartbeat.Check) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, state := range r.checks {
		checks = append(checks, state.Check)
	}
	return checks
}

func (r *results) record(index int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := &r.checks[index]
	before := state.Status
	state.record(err)
	if state.Status == before {
		return
	}
	select {
	case r.statusChanged <- struct{}{}:
	default: // A heartbeat is already due.
	}
}

// record leaves a check Unknown until it has passed once or failed often enough.
func (s *checkState) record(err error) {
	if err == nil {
		s.consecutiveFailures = 0
		s.Status, s.Message = corev1.ConditionTrue, ""
		return
	}
	s.consecutiveFailures++
	if s.consecutiveFailures >= s.failureThreshold {
		s.Status = corev1.ConditionFalse
		s.Message = phrase.Clip(strings.ToValidUTF8(outbound.ErrorText(err), "?"), heartbeat.MaxMessageLength)
	}
}
