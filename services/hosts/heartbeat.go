package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/change"
	"github.com/nodeyard/nodeyard/services/fault"
)

const (
	// MaxChecks bounds one agent's checks.
	MaxChecks = 64
	// MaxMessageLength bounds a check's message, in characters.
	MaxMessageLength = 300
)

// Beat is what an agent sends.
type Beat struct {
	Facts  Facts   `json:"facts"`
	Checks []Check `json:"checks"`
	// Stopping is its goodbye.
	Stopping bool `json:"stopping,omitempty"`
}

// Facts describe a machine. CPU is in millicores and Memory in bytes; 0 is unknown.
type Facts struct {
	Hostname     string `json:"hostname"`
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
	System       string `json:"system"`
	Kernel       string `json:"kernel"`
	CPU          int64  `json:"cpu"`
	Memory       int64  `json:"memory"`
	AgentVersion string `json:"agentVersion"`
}

// Check is one check's state. True means that it passes.
type Check struct {
	Name     string                 `json:"name"`
	Status   corev1.ConditionStatus `json:"status"`
	Message  string                 `json:"message,omitempty"`
	Endpoint string                 `json:"endpoint,omitempty"`
}

// Report is an agent's last word. It is rewritten only when that changes.
type Report struct {
	Beat
	Host string `json:"host"`
	// TokenHash tells a new agent from the one whose token it replaced.
	TokenHash string `json:"tokenHash,omitempty"`
	// Lost is set once the agent has been silent for too long.
	Lost bool `json:"lost,omitempty"`
	// Changed is when it was written, by the server's clock.
	Changed time.Time `json:"changed"`
}

var checkName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Validate refuses a check's name or endpoint.
func (c Check) Validate() error {
	if !checkName.MatchString(c.Name) {
		return fmt.Errorf("the name %q must be up to 63 letters, digits, '-', '_' and '.'", fault.Clip(c.Name, 64))
	}
	if c.Endpoint != "" && !IsHostPort(c.Endpoint) {
		return fmt.Errorf("the endpoint %q must be host:port, such as 192.0.2.5:9100 or [2001:db8::5]:9100", fault.Clip(c.Endpoint, 64))
	}
	return nil
}

// IsHostPort reports whether text is an address or a DNS name, with a port.
func IsHostPort(text string) bool {
	host, port, err := net.SplitHostPort(text)
	number, _ := strconv.Atoi(port)
	return err == nil && len(validation.IsValidPortNum(number)) == 0 && (net.ParseIP(host) != nil || len(validation.IsDNS1123Subdomain(strings.ToLower(host))) == 0)
}

func (b Beat) validate() error {
	f := b.Facts
	problem := fault.CheckLength("text of the facts", f.Hostname+f.OS+f.Architecture+f.System+f.Kernel+f.AgentVersion, 1000)
	if len(b.Checks) > MaxChecks || f.CPU < 0 || f.Memory < 0 {
		problem = fmt.Errorf("it has over %d checks, or a negative amount", MaxChecks)
	}
	for _, c := range b.Checks {
		problem = cmp.Or(problem, c.Validate(), fault.CheckLength("message", c.Message, MaxMessageLength))
		if c.Status != corev1.ConditionTrue && c.Status != corev1.ConditionFalse && c.Status != corev1.ConditionUnknown {
			problem = errors.New("a check's status must be True, False or Unknown")
		}
	}
	if problem != nil {
		return fault.New(fault.Invalid, "bad-heartbeat", "The heartbeat can't be used: %s.", strings.TrimSuffix(problem.Error(), "."))
	}
	return nil
}

// says ignores messages, which may differ each time and would make every beat a write.
func (r *Report) says(b Beat) bool {
	return r != nil && !r.Lost && r.Stopping == b.Stopping && r.Facts == b.Facts &&
		slices.EqualFunc(r.Checks, b.Checks, func(x, y Check) bool { return x.Name == y.Name && x.Status == y.Status && x.Endpoint == y.Endpoint })
}

// Hear takes a heartbeat of a host that Authenticate returned.
func (s *Service) Hear(ctx context.Context, h *Host, beat Beat) error {
	last, _ := s.reported.Get(h.ID)
	known := last.says(beat) && last.TokenHash == h.TokenHash
	if !known {
		if err := beat.validate(); err != nil {
			return err
		}
	}
	// After a lapse, the mirror may not show yet that the host was marked lost.
	if anew, err := s.pulses.Beat(ctx, h.ID, s.timeout); err != nil || known && !anew {
		return err
	}
	if known {
		beat = last.Beat
	}
	revision, err := s.store.Commit(ctx, s.reports.Put(h.ID, Report{Beat: beat, Host: h.Name, TokenHash: h.TokenHash, Changed: time.Now().UTC()}))
	s.reported.CatchUp(ctx, revision)
	return err
}

// NoticeSilence marks silent hosts as lost, until ctx ends. It changes nothing in the cluster, so it needs no term.
func (s *Service) NoticeSilence(ctx context.Context) {
	listening := time.Now()
	change.Every(time.Second, func(ctx context.Context) {
		// Agents could not report while no replica was there to hear them.
		if s.store.Down() {
			listening = time.Now()
		} else if time.Since(listening) > s.timeout {
			s.markLost(ctx)
		}
	})(ctx)
}

func (s *Service) markLost(ctx context.Context) {
	for _, h := range s.now().hosts {
		if report, _ := s.reported.Get(h.ID); report == nil || report.Lost || report.Stopping || s.pulses.Alive(h.ID) {
			continue
		}
		stored, err := s.reports.Get(ctx, h.ID)
		if err != nil {
			return
		}
		stored.Value.Lost, stored.Value.Changed = true, time.Now().UTC()
		if stored.Revision != 0 {
			// If it conflicts, the agent has spoken.
			_, _ = s.store.Commit(ctx, s.pulses.Silent(h.ID), s.reports.Unchanged(h.ID, stored.Revision), s.reports.Put(h.ID, stored.Value))
		}
	}
}
