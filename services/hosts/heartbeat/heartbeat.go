// Package heartbeat defines what an agent sends to the server, and the limits that both sides check.
package heartbeat

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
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
	// Stopping marks the last heartbeat of an agent that is shutting down.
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

var checkName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Validate refuses a malformed name or endpoint.
func (c Check) Validate() error {
	if !checkName.MatchString(c.Name) {
		return fmt.Errorf("the name %q must be up to 63 letters, digits, '-', '_' and '.'", phrase.Clip(c.Name, 64))
	}
	if c.Endpoint != "" && !IsHostPort(c.Endpoint) {
		return fmt.Errorf("the endpoint %q must be host:port, such as 192.0.2.5:9100 or [2001:db8::5]:9100", phrase.Clip(c.Endpoint, 64))
	}
	return nil
}

// IsHostPort reports whether text is an address or a DNS name, with a port.
func IsHostPort(text string) bool {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return false
	}
	number, err := strconv.Atoi(port)
	if err != nil || len(validation.IsValidPortNum(number)) > 0 {
		return false
	}
	return net.ParseIP(host) != nil || len(validation.IsDNS1123Subdomain(strings.ToLower(host))) == 0
}

// Validate refuses a heartbeat that is malformed or past a limit.
func (b Beat) Validate() error {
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
