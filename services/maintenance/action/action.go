// Package action runs the scripts that admins have written, as root on a node, from a privileged pod.
package action

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/textfile"
)

const (
	defaultTimeoutSeconds = 30 * 60
	maxTimeoutSeconds     = 24 * 60 * 60
	// Linux takes at most 128 KiB in one argument.
	maxScriptBytes = 64 << 10
)

// BuiltInReboot names the action that every server has.
const BuiltInReboot = "reboot"

// Action is a script, a reboot, or a script and then a reboot.
type Action struct {
	Name           string `yaml:"name"`
	Description    string `yaml:"description"`
	Run            string `yaml:"run"`
	TimeoutSeconds int64  `yaml:"timeoutSeconds"`
	Reboot         bool   `yaml:"reboot"`
	// Check is a script that says whether a node needs the action.
	Check string `yaml:"check"`
}

// Step is a part of an action that has a pod of its own. So a script's result and output are stored before the reboot can lose them.
type Step string

// The steps, in their order.
const (
	Script Step = "script"
	Reboot Step = "reboot"
)

// FirstStep is the one that the action begins with.
func (a Action) FirstStep() Step {
	if a.Run == "" {
		return Reboot
	}
	return Script
}

// Timeout is how long its script may take.
func (a Action) Timeout() time.Duration {
	return time.Duration(cmp.Or(a.TimeoutSeconds, defaultTimeoutSeconds)) * time.Second
}

// Digest changes with what the action does to a node.
func (a Action) Digest() string {
	sum := sha256.Sum256(fmt.Append(nil, a.Reboot, a.Run))
	return hex.EncodeToString(sum[:16])
}

// CheckDigest changes with what the check does.
func (a Action) CheckDigest() string { return Action{Run: a.Check}.Digest() }

// Catalog is the actions that a server offers.
type Catalog []Action

// Find looks one up by its name.
func (c Catalog) Find(name string) (Action, bool) {
	at := slices.IndexFunc(c, func(a Action) bool { return a.Name == name })
	if at < 0 {
		return Action{}, false
	}
	return c[at], true
}

// Load returns the built-in action, and those of a folder if one is named.
func Load(dir string) (Catalog, error) {
	catalog := Catalog{{Name: BuiltInReboot, Description: "Reboot the node.", Reboot: true, Check: rebootNeeded}}
	if dir == "" {
		return catalog, nil
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fault.New(fault.Invalid, "bad-action", "The folder of actions %s can't be read: %v.", dir, errors.Unwrap(err))
	}
	for _, name := range textfile.YAMLFiles(files) {
		path := filepath.Join(dir, name)
		var a Action
		err := textfile.ReadYAML(path, &a)
		if err != nil {
			return nil, fault.New(fault.Invalid, "bad-action", "The action %s can't be used: %s.", path, strings.TrimSuffix(err.Error(), "."))
		}
		if err := catalog.checkNew(a); err != nil {
			return nil, fault.New(fault.Invalid, "bad-action", "The action %s can't be used: %s.", path, strings.TrimSuffix(err.Error(), "."))
		}
		catalog = append(catalog, a)
	}
	return catalog, nil
}

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

func (c Catalog) checkNew(a Action) error {
	switch _, taken := c.Find(a.Name); {
	case !namePattern.MatchString(a.Name):
		return errors.New("it needs a name of lower-case letters, digits, '-', '_' and '.'")
	case taken:
		return fmt.Errorf("another action is named %s too", a.Name)
	case strings.TrimSpace(a.Run) == "" && !a.Reboot:
		return errors.New(`it needs a script in "run", or "reboot: true"`)
	case len(a.Run) > maxScriptBytes:
		return fmt.Errorf("its script has %d bytes, and may have %d", len(a.Run), maxScriptBytes)
	case len(a.Check) > maxScriptBytes:
		return fmt.Errorf("its check has %d bytes, and may have %d", len(a.Check), maxScriptBytes)
	case a.TimeoutSeconds < 0 || a.TimeoutSeconds > maxTimeoutSeconds:
		return fmt.Errorf("timeoutSeconds must be from 1 to %d", maxTimeoutSeconds)
	}
	return nil
}
