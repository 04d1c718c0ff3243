// Package sentforms has a form do its work once, however often a double click or a reload sends it, and to whichever replica.
package sentforms

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/store"
)

// KeyField is the name of the hidden field that differs each time that a form is shown.
const KeyField = "formKey"

const (
	// A sent form is remembered for so long after it was shown. An older one is refused, since nothing says whether it was sent.
	rememberFor = 7 * 24 * time.Hour
	// The clocks of two replicas may differ by this much.
	clockSkew = time.Hour
	// A replica that has not finished a form within this long has stopped midway.
	abandonedAfter = time.Minute
	readEvery      = 25 * time.Millisecond
	storeTimeout   = 5 * time.Second
)

// NewKey returns a value for KeyField. It begins with the time, and the rest can't be guessed.
func NewKey(now time.Time) string { return store.IDFloor(now) + "-" + rand.Text() }

// Form is one that was posted. Two are the same if one person has sent the same key and values to the same path.
type Form struct {
	Path   string
	Values url.Values
}

// sentForm is stored before the form's work begins, and deleted if the work is refused.
type sentForm struct {
	Received time.Time `json:"received"`
	// LeadsTo is the page of the finished work.
	LeadsTo string `json:"leadsTo,omitempty"`
}

// Service remembers the forms that have been sent.
type Service struct {
	scope *store.Scope
	sent  store.Collection[sentForm]
	clock clock.PassiveClock
}

// New returns the service. It runs nothing in the background.
func New(scope *store.Scope, clock clock.PassiveClock) *Service {
	return &Service{scope: scope, sent: store.NewCollection[sentForm](scope, "sent-forms", 1), clock: clock}
}

// Work carries a form out, and returns the path of the page that it leads to.
type Work func(context.Context) (leadsTo string, err error)

// Once does the work, unless the same form has done it or is doing it. A form without a key always does its work.
func (s *Service) Once(ctx context.Context, caller access.Caller, form Form, work Work) (leadsTo string, err error) {
	if !form.Values.Has(KeyField) {
		return work(ctx)
	}
	shown := store.TimeOf(form.Values.Get(KeyField))
	if age := s.clock.Since(shown); age > rememberFor || age < -clockSkew {
		return "", fault.New(fault.Invalid, "bad-form", "This form is more than a week old, or damaged. Nothing was changed. Open the page again.")
	}
	// Only a hash is stored, since an agent's token follows from the key.
	id := fmt.Sprintf("%s-%x", store.IDFloor(shown), sha256.Sum256([]byte(caller.Name+"\n"+form.Path+"\n"+form.Values.Encode())))
	if leadsTo, err = s.claim(ctx, id); err != nil || leadsTo != "" {
		return leadsTo, err
	}
	// The browser drops its first request at the second click.
	ctx = context.WithoutCancel(ctx)
	leadsTo, err = work(ctx)
	if err != nil {
		s.record(ctx, s.sent.Delete(id))
		return "", err
	}
	s.record(ctx, s.sent.Put(id, sentForm{Received: s.clock.Now(), LeadsTo: leadsTo}))
	return leadsTo, nil
}

// claim returns where the same form has led, or else nothing once this request may do the work. It waits while another one does.
func (s *Service) claim(ctx context.Context, id string) (leadsTo string, err error) {
	err = wait.PollUntilContextCancel(ctx, readEvery, true, func(ctx context.Context) (settled bool, err error) {
		earlier, err := s.sent.Get(ctx, id)
		now := s.clock.Now()
		switch leadsTo = earlier.Value.LeadsTo; {
		case err != nil || leadsTo != "":
			return true, err
		case now.Sub(earlier.Value.Received) < abandonedAfter:
			return false, nil
		}
		forgetOld := s.sent.DeleteRange(store.Through("", store.IDFloor(now.Add(-rememberFor-clockSkew))))
		_, err = s.scope.Commit(context.WithoutCancel(ctx), s.sent.Unchanged(id, earlier.Revision), s.sent.Put(id, sentForm{Received: now}), forgetOld)
		if errors.Is(err, store.ErrConflict) {
			return false, nil
		}
		return true, err
	})
	return leadsTo, err
}

// record only logs a failure, since the work's own outcome is what the person has to hear.
func (s *Service) record(ctx context.Context, outcome store.TxnOp) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if _, err := s.scope.Commit(ctx, outcome); err != nil {
		slog.Warn("The outcome of a form was not stored.", "error", err)
	}
}
