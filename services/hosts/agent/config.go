// Package agent runs on a host, and reports its facts and checks to the server. It takes no commands.
package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

// Config is the agent's file.
type Config struct {
	Interval time.Duration `yaml:"interval"`
	Checks   []Check       `yaml:"checks"`
}

// Check has one of Command, HTTP and TCP.
type Check struct {
	Name    string        `yaml:"name"`
	Command []string      `yaml:"command"`
	HTTP    string        `yaml:"http"`
	TCP     string        `yaml:"tcp"`
	Timeout time.Duration `yaml:"timeout"`
	// Failures is how many runs in a row must fail before the check does.
	Failures int `yaml:"failures"`
	// Endpoint is published while the check passes.
	Endpoint string `yaml:"endpoint"`
}

// LoadConfig reads a file. With no path there are no checks.
func LoadConfig(path string) (config Config, err error) {
	if path != "" {
		err = textfile.ReadYAML(path, &config)
	}
	if err == nil {
		err = config.validate()
	}
	if err != nil {
		return config, fmt.Errorf("the agent's configuration %s can't be used: %w", path, err)
	}
	return config, nil
}

func (c Config) validate() error {
	if c.Interval != 0 && c.Interval < 100*time.Millisecond || len(c.Checks) > heartbeat.MaxChecks {
		return fmt.Errorf("the interval must be at least 100ms, and there may be %d checks", heartbeat.MaxChecks)
	}
	for i, check := range c.Checks {
		err := cmp.Or(heartbeat.Check{Name: check.Name, Endpoint: check.Endpoint}.Validate(), check.validate())
		if slices.ContainsFunc(c.Checks[:i], func(other Check) bool { return other.Name == check.Name }) {
			err = fmt.Errorf("an earlier check is named %s too", check.Name)
		}
		if err != nil {
			return fmt.Errorf("check %d: %w", i+1, err)
		}
	}
	return nil
}

func (c Check) validate() error {
	probes := 0
	for _, given := range []bool{len(c.Command) > 0, c.HTTP != "", c.TCP != ""} {
		if given {
			probes++
		}
	}
	switch {
	case probes != 1:
		return errors.New("it needs exactly one of command, http and tcp")
	case c.TCP != "" && !heartbeat.IsHostPort(c.TCP):
		return errors.New("tcp must be host:port")
	case outbound.CheckURL("http", c.HTTP) != nil:
		return errors.New("http must begin with http:// or https://")
	case c.Timeout < 0 || c.Failures < 0:
		return errors.New("timeout and failures must not be negative")
	}
	return nil
}
