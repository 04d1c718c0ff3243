package notify

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

// noAnswer, as a status, has the webhook take a message and never answer.
const noAnswer = -1

// rig is a sender on a fake clock, and a webhook that answers each message with the status that its text has been given.
type rig struct {
	*Chat
	t      *testing.T
	clock  *clocktesting.FakeClock
	sender *sender

	mu       sync.Mutex
	statuses map[string]int
	// heard has the messages that the webhook has taken.
	heard []string
}

func newRig(t *testing.T, scope *store.Scope) *rig {
	r := &rig{t: t, clock: clocktesting.NewFakeClock(time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)), statuses: map[string]int{}}
	webhook := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(webhook.Close)
	var err error
	r.Chat, err = NewChat(t.Context(), Config{URL: webhook.URL, pace: rate.NewLimiter(rate.Inf, 1)}, scope.Part(store.NewID(time.Now())))
	labtest.Must(t, err)
	labtest.Background(t, r.Run)
	r.restart()
	return r
}

func (r *rig) serve(w http.ResponseWriter, request *http.Request) {
	var body struct{ Text string }
	_ = json.NewDecoder(request.Body).Decode(&body)
	words := strings.Fields(body.Text)
	text := words[len(words)-2] // The link is last.
	r.mu.Lock()
	status := r.statuses[text]
	if status <= 0 {
		r.heard = append(r.heard, text)
	}
	r.mu.Unlock()
	if status == noAnswer {
		<-request.Context().Done()
	} else if status != 0 {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(status)
	}
}

func (r *rig) restart() {
	r.sender = &sender{Chat: r.Chat, work: &controller.Work{Term: controller.Unelected, Clock: r.clock}, timeout: postTimeout}
}

func (r *rig) answer(status int, texts ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, text := range texts {
		r.statuses[text] = status
	}
}

func (r *rig) post(texts ...string) {
	for _, text := range texts {
		revision, err := r.store.Commit(r.t.Context(), r.Post(r.clock.Now(), Subject{Kind: Freeze}, text))
		labtest.Must(r.t, err)
		r.backlog.WaitFor(r.t.Context(), revision)
		r.after(0)
	}
}

func (r *rig) after(d time.Duration) {
	r.clock.Step(d)
	_, err := r.sender.Reconcile(r.t.Context(), "")
	labtest.Must(r.t, err)
}

func TestOneMessageThatCannotBeDeliveredHoldsUpNoOther(t *testing.T) {
	scope := storetest.Scope(t)
	refusedWith := func(status int, then func(*rig)) func(*rig) {
		return func(r *rig) {
			r.answer(status, "one")
			r.post("one", "two", "three")
			then(r)
		}
	}
	outage := func(status int, lasts time.Duration) func(*rig) {
		return func(r *rig) {
			r.answer(status, "one", "two")
			r.post("one", "two")
			r.answer(0, "one", "two")
			r.post("three")
			r.after(lasts)
		}
	}
	hangs := func(rounds int, apart time.Duration) func(*rig) {
		return func(r *rig) {
			r.answer(noAnswer, "one")
			for round := range rounds {
				r.restart()
				r.sender.timeout = 300 * time.Millisecond
				if round == 0 {
					r.post("one")
				} else {
					r.after(apart)
				}
			}
			r.restart()
			r.post("two")
		}
	}
	nothing := func(*rig) {}
	for name, c := range map[string]struct {
		happens        func(*rig)
		heard, problem string
		waiting        int
	}{
		"a 400":                             {refusedWith(http.StatusBadRequest, nothing), "two three", "it answered 400", 1},
		"a 500":                             {refusedWith(http.StatusInternalServerError, nothing), "two three", "it answered 500", 1},
		"that is taken later":               {refusedWith(http.StatusBadRequest, func(r *rig) { r.answer(0, "one"); r.after(maxDelay) }), "two three one", "", 0},
		"that is never taken":               {refusedWith(http.StatusBadRequest, func(r *rig) { r.after(maxRefusedAge + time.Second) }), "two three", "", 0},
		"an outage keeps the order":         {outage(http.StatusInternalServerError, 0), "one two three", "", 0},
		"the webhook's pause is kept":       {outage(http.StatusTooManyRequests, 599*time.Second), "", "it answered 429", 3},
		"until it is over":                  {outage(http.StatusTooManyRequests, 600*time.Second), "one two three", "", 0},
		"no answer is not repeated at once": {hangs(4, maxDelay), "one two", "no answer in time", 1},
		"nor for ever":                      {hangs(5, repeatUnansweredAfter), "one one one two", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, scope)
			c.happens(r)
			r.mu.Lock()
			defer r.mu.Unlock()
			if backlog := r.Backlog(); strings.Join(r.heard, " ") != c.heard || backlog.Waiting != c.waiting || backlog.Problem != c.problem {
				t.Errorf("the webhook heard %q, and the backlog is %+v", r.heard, backlog)
			}
		})
	}
}
