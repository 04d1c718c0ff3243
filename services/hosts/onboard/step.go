package onboard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/store"
)

func (r *run) takeStep(ctx context.Context, i int, step RecipeStep) error {
	log := &transcript{}
	log.hide(r.secrets...)
	r.edit(func() {
		r.Steps[i].State = Working
		r.log, r.current = log, i
		r.Before = hosts.InstallFailed
		r.Message = fmt.Sprintf("Step %d of %d: %s.", i+1, len(r.Steps), step.Name)
	})
	ctx, cancel := context.WithTimeout(ctx, step.timeout())
	defer cancel()
	state, err := r.perform(ctx, i, step, log)
	if err != nil {
		state = StepFailed
	}
	// A later step may print what this one stored.
	r.secrets = log.secrets
	r.edit(func() {
		r.Steps[i].State, r.Steps[i].Log = state, log.text(true)
		r.log = nil
	})
	return err
}

// tokenReplaced reports whether the agent's token, which a finished step installed, has since been revoked or replaced.
func (r *run) tokenReplaced(ctx context.Context, i int) bool {
	step := r.recipe.Steps[i]
	switch {
	case step.Needs != AgentToken:
		return false
	case r.Steps[i].installedOtherToken(r.tokenHash()):
		return true
	case step.Check == "":
		// A run of an earlier release did not note its token.
		return r.Steps[i].TokenHash == ""
	}
	ctx, cancel := context.WithTimeout(ctx, step.timeout())
	defer cancel()
	return r.shell.run(ctx, script{text: step.Check, variables: r.variables()}, io.Discard) != nil
}

func (r *run) tokenHash() string {
	host, err := r.hosts.Get(r.Host)
	if err != nil {
		return ""
	}
	return host.TokenHash
}

func (r *run) perform(ctx context.Context, i int, step RecipeStep, log *transcript) (StepState, error) {
	s := script{text: step.Check, variables: r.variables()}
	if step.Needs == AgentBinary {
		digest, err := digestOf(r.binary)
		if err != nil {
			return "", err
		}
		s.variables = append(s.variables, variable{"AGENT_SHA256", digest})
	}
	// A check may only look whether some token is there.
	if step.Check != "" && !r.Steps[i].installedOtherToken(r.tokenHash()) {
		err := r.shell.run(ctx, s, io.Discard)
		if _, exited := exitStatus(err); err == nil || !exited {
			return Skipped, err
		}
	}
	if step.Await != "" {
		return Done, r.await(ctx, step.Await, log)
	}
	withdraw, err := r.provide(ctx, step, &s, log)
	if err != nil {
		return "", err
	}
	defer withdraw()
	s.text = step.Run
	if err := r.shell.run(ctx, s, log); err != nil {
		return "", err
	}
	r.edit(func() { r.Steps[i].TokenHash = s.agentTokenHash })
	return Done, nil
}

func (r *run) variables() []variable {
	minor := ""
	if server := r.model.ServerVersion(); server != nil {
		minor = fmt.Sprint(server.Major(), ".", server.Minor())
	}
	aptURL := strings.TrimSuffix(strings.ReplaceAll(r.config.KubernetesAptURL, "{minor}", minor), "/") + "/"
	variables := []variable{
		{"HOST", r.Host}, {"RECIPE", r.Recipe}, {"SERVER", r.config.Server}, {"CLUSTER", r.conn.Name}, {"CLUSTER_ID", r.conn.ID}, {"KUBERNETES_MINOR", minor},
		{"KUBERNETES_APT_URL", aptURL},
	}
	if host, err := r.hosts.Get(r.Host); err == nil {
		f := inventory.FieldsOf(host.Spec)
		variables = append(variables, variable{"INTERNAL_IP", *f.InternalIP}, variable{"EXTERNAL_IP", *f.ExternalIP},
			variable{"ROLES", *f.Roles}, variable{"LABELS", *f.Labels}, variable{"AGENT_TOKEN_SHA256", host.TokenHash})
	}
	return variables
}

func (r *run) await(ctx context.Context, goal Goal, log io.Writer) error {
	if goal == NodeReady {
		if err := r.hosts.Amend(ctx, r.Host, func(h *hosts.Host) ([]store.TxnOp, error) {
			h.Rejoin()
			return nil, nil
		}); err != nil {
			return err
		}
	}
	for said := ""; ; {
		host, err := r.hosts.Get(r.Host)
		if err != nil {
			return err
		}
		missing := r.missing(goal, host)
		if missing == "" {
			return nil
		}
		if missing != said {
			_, _ = fmt.Fprintln(log, missing)
		}
		said = missing
		if !background.Sleep(ctx, saveEvery) {
			return ctx.Err()
		}
	}
}

func (r *run) missing(goal Goal, host hosts.View) string {
	if goal == Heartbeat {
		if host.Reporting() && host.Report.TokenHash == host.TokenHash {
			return ""
		}
		return "Waiting for the agent to reach " + r.config.Server + "."
	}
	switch {
	case host.Node == nil:
		return "Waiting for the Node to register."
	case !host.Node.Ready():
		return "Waiting for the Node to be Ready. " + host.Node.Readiness.Message
	case len(host.Unsynced) > 0:
		return "Waiting for the Node to carry the host's labels."
	}
	return ""
}

func describe(step RecipeStep, err error) string {
	switch status, exited := exitStatus(err); {
	case exited:
		return fmt.Sprintf("failed with exit status %d.", status)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("timed out after %s.", step.timeout())
	}
	return "failed: " + strings.TrimSuffix(err.Error(), ".") + "."
}
