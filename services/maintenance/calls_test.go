package maintenance

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
)

func TestWhatTheWebhookAndTheGateDecide(t *testing.T) {
	// answering has each call answered so, and checks how many are made within ten seconds.
	answering := func(v verb, status int, err error, calls int) func(*simulation) {
		return func(s *simulation) {
			s.statuses[v], s.errs[v] = status, err
			if v == callGateURL {
				s.state.AfterDrain = None
				s.start()
				s.observed.config.GateURL = "https://gate.example"
				s.endDrain("a", drain.Succeeded)
			} else {
				s.drained(Webhook)
			}
			for range 10 {
				s.after(time.Second)
			}
			if s.calls != calls {
				s.t.Errorf("it made %d calls, want %d", s.calls, calls)
			}
		}
	}
	refused := errors.New("it answered 403")
	paused := func(s *simulation) {
		s.state.AfterDrain = Webhook
		s.start()
		s.do(Pause, "")
		s.endDrain("a", drain.Succeeded)
		s.after(30 * time.Minute)
	}
	testTransitions(t, []transition{
		{"the webhook is slow", answering(callWebhook, 0, nil, 1), aWaits, "Calling the webhook."},
		{"the webhook is done", answering(callWebhook, http.StatusOK, nil, 1), bDrains, ""},
		{"the webhook accepts", answering(callWebhook, http.StatusAccepted, nil, 1), aWaits, "The webhook has accepted it."},
		{"the webhook fails", answering(callWebhook, http.StatusForbidden, refused, 3), aFailed, "The webhook failed: it answered 403."},
		{"the node is no longer drained", answering(callWebhook, 0, fault.New(fault.Conflict, "not-empty", "A pod has come."), 1), aFailed, "The webhook was not called. A pod has come."},
		{"a pause holds the webhook back", paused, "paused a:waiting! b:queued~", "The webhook is called when the maintenance resumes."},
		{"and its deadline, also where no resume ends the pause", func(s *simulation) {
			s.state.AfterDrain = Webhook
			s.twoAtATime()
			s.start()
			s.endDrain("b", drain.Failed)
			s.endDrain("a", drain.Succeeded)
			s.after(30 * time.Minute)
			s.do(Skip, "b")
		}, "running a:waiting! b:skipped", "Calling the webhook."},
		{"a pause and a resume don't repeat a call", func(s *simulation) {
			s.drained(Webhook)
			s.do(Pause, "")
			s.do(Resume, "")
			s.after(time.Minute)
			if s.calls != 1 {
				s.t.Errorf("it made %d calls", s.calls)
			}
		}, aWaits, "Calling the webhook."},
		{"a retry calls again", func(s *simulation) {
			answering(callWebhook, http.StatusForbidden, refused, 3)(s)
			s.statuses[callWebhook], s.errs[callWebhook] = http.StatusOK, nil
			s.do(Retry, "a")
		}, bDrains, ""},
		{"the gate agrees", answering(callGateURL, http.StatusOK, nil, 2), bDrains, ""},
		{"the gate says not yet", answering(callGateURL, http.StatusServiceUnavailable, nil, 6), aRecover, "The gate says not yet: 503"},
		{"the gate refuses Nodeyard", answering(callGateURL, http.StatusForbidden, refused, 3), "paused a:failed b:queued~", "The gate can't be asked: it answered 403."},
	})
}

func TestTheGateURLIsAskedBeforeANodeIsTaken(t *testing.T) {
	const untouched = "running a:queued~ b:queued~"
	answering := func(status int, err error, seconds int) func(*simulation) {
		return func(s *simulation) {
			s.observed.config.GateURL = "https://gate.example"
			s.statuses[callGateURL], s.errs[callGateURL] = status, err
			s.start()
			for range seconds / 2 {
				s.after(2 * time.Second)
			}
		}
	}
	gaveUp := answering(http.StatusServiceUnavailable, nil, 602)
	testTransitions(t, []transition{
		{"it agrees", answering(http.StatusOK, nil, 0), aDrains, ""},
		{"it has not answered", answering(0, nil, 10), untouched, "a: Asking the gate."},
		{"it says not yet", answering(http.StatusServiceUnavailable, nil, 600), untouched, "a: The gate says not yet: 503"},
		{"for too long", gaveUp, "paused a:failed~ b:queued~", "The gate has not agreed after 10m0s."},
		{"it can't be asked", answering(0, errors.New("refused"), 6), "paused a:failed~ b:queued~", "The gate can't be asked: refused."},
		{"a retry asks again", func(s *simulation) {
			gaveUp(s)
			s.do(Retry, "a")
		}, untouched, "The gate says not yet"},
		{"going ahead leaves the gate out", func(s *simulation) {
			gaveUp(s)
			s.do(Proceed, "a")
		}, aDrains, ""},
		{"but not the plan", func(s *simulation) {
			s.Run("db", "a", "c")
			s.SetBudget("db", 0)
			gaveUp(s)
			s.do(Proceed, "a")
		}, untouched, "Its plan is blocked."},
		{"an agreement from before a pause is not used", func(s *simulation) {
			s.errs[prepareDrain] = errOutage
			answering(http.StatusOK, nil, 0)(s)
			s.do(Pause, "")
			s.statuses[callGateURL], s.errs[prepareDrain] = http.StatusServiceUnavailable, nil
			s.after(time.Minute)
			s.do(Resume, "")
		}, untouched, "The gate says not yet"},
	})
}
