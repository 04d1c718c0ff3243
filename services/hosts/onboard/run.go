package onboard

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

// run is one host's onboarding on this replica: its connection, its secrets and its progress.
type run struct {
	*Service
	caller  access.Caller
	recipe  Recipe
	shell   *shell
	secrets []string
	// pinned is the host's key from an earlier run, and binary the agent's path.
	pinned, binary string

	// mu guards the rest, which the steps write and the reconciler stores.
	mu sync.Mutex
	Onboarding
	progress installProgress
	// log is the output of the step at index current, while that is under way.
	log     *transcript
	current int
}

// close drops the connection, and frees the run's place.
func (r *run) close() {
	if r.shell != nil {
		r.shell.close()
	}
	r.open.places.Release(1)
}

func (r *run) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *run) snapshot() (Onboarding, installProgress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.log != nil {
		r.Steps[r.current].Log = r.log.text(false)
	}
	o := r.Onboarding
	o.Steps = slices.Clone(o.Steps)
	return o, r.progress
}

// install waits for a turn, takes the steps, and notes how that went.
func (r *run) install(ctx context.Context) {
	err := r.open.turns.Acquire(ctx, 1)
	if err == nil {
		err = r.takeSteps(ctx)
		r.open.turns.Release(1)
	}
	// A script that was stopped has no outcome of its own.
	if err == nil || ctx.Err() == nil {
		r.edit(func() { r.progress.returned, r.progress.err = true, err })
	}
}

// takeSteps begins at the first step that an earlier run did not finish.
func (r *run) takeSteps(ctx context.Context) error {
	first := 0
	for first < len(r.Steps) && r.Steps[first].finished() && !r.tokenReplaced(ctx, first) {
		first++
	}
	// The later steps must run again even if this run ends before it gets to them.
	r.edit(func() {
		for i := first; i < len(r.Steps); i++ {
			r.Steps[i].State = Pending
		}
	})
	for i := first; i < len(r.Steps); i++ {
		step := r.recipe.Steps[i]
		if err := r.takeStep(ctx, i, step); err != nil {
			return fault.New(fault.Conflict, "step-failed", "Step %q %s A retry resumes there.", step.Name, describe(step, err))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := r.shell.run(ctx, script{text: markScript, variables: r.variables()}, io.Discard); err != nil {
		return fault.New(fault.Conflict, "step-failed", "The steps are done, but %s could not be written: %v.", marker, err)
	}
	return nil
}
