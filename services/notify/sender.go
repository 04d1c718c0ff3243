package notify

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	// Past maxBacklog messages, the oldest are dropped.
	maxBacklog  = 1000
	postTimeout = 30 * time.Second
	maxDelay    = time.Minute
	// A message that got no answer may have arrived, so it is repeated seldom, and only so often.
	repeatUnansweredAfter = 15 * time.Minute
	maxUnanswered         = 3
	// A message that the webhook keeps refusing is dropped at this age.
	maxRefusedAge = 24 * time.Hour
)

// Controller delivers the messages. It is for the elected replica.
func (c *Chat) Controller() controller.Controller {
	return controller.Controller{
		Name: "chat", Watch: []*background.Signal{c.backlog.Changes()}, Keys: func() []string { return []string{"all"} },
		NewReconciler: func(work *controller.Work) controller.Reconciler {
			return &sender{Chat: c, work: work, timeout: postTimeout}
		},
	}
}

// sender goes through the backlog in rounds, oldest first. So messages keep their order, unless the webhook refuses just one.
type sender struct {
	*Chat
	work    *controller.Work
	timeout time.Duration

	failedRounds int
	// nextRound is when the next round is due. A message after the key newestTried brings it on at once.
	nextRound   time.Time
	newestTried string
	// webhookDown is set if the last round has ended early. A new message then waits too.
	webhookDown bool
	// delivered is the key of the last message that the webhook took, so that a store that is down doesn't repeat it.
	delivered string
}

// result is how one try went.
type result int

const (
	delivered result = iota
	// refused and unanswered may be the fault of the one message.
	refused
	unanswered
	// webhookDown means that no other message would fare better.
	webhookDown
)

// Reconcile makes a round, if one is due.
func (s *sender) Reconcile(ctx context.Context, _ string) (time.Duration, error) {
	waiting := s.waiting()
	if len(waiting) > maxBacklog {
		return 0, s.drop(ctx, waiting[0], "too many are waiting")
	}
	if len(waiting) == 0 {
		return 0, nil
	}
	newest := waiting[len(waiting)-1].Key
	if early := s.nextRound.Sub(s.work.Clock.Now()); early > 0 && (s.webhookDown || newest <= s.newestTried) {
		return early, nil
	}
	retryAfter, err := s.round(ctx, waiting)
	if err != nil {
		return 0, err
	}
	s.newestTried, s.nextRound = newest, time.Time{}
	if s.Backlog().Problem == "" {
		s.failedRounds = 0
		return 0, nil
	}
	s.failedRounds++
	delay := max(controller.Backoff(s.failedRounds, maxDelay), retryAfter)
	s.nextRound = s.work.Clock.Now().Add(delay)
	return delay, nil
}

// round returns how long the webhook has asked to be left alone.
func (s *sender) round(ctx context.Context, waiting []message) (retryAfter time.Duration, err error) {
	s.webhookDown = false
	for _, m := range waiting {
		if tries := len(m.Unanswered); tries > 0 && s.work.Clock.Since(m.Unanswered[tries-1]) < repeatUnansweredAfter {
			continue
		}
		if err := s.config.pace.Wait(ctx); err != nil {
			return 0, err
		}
		if !s.work.Term.Valid() {
			return 0, controller.ErrTermOver
		}
		try := attempt{result: delivered}
		if m.Key != s.delivered {
			try = s.send(ctx, m)
		}
		if err := s.record(ctx, m, try); err != nil {
			return 0, err
		}
		if try.result == webhookDown {
			s.webhookDown = true
			return try.retryAfter, nil
		}
	}
	return 0, nil
}

// attempt is one try at a message.
type attempt struct {
	result     result
	problem    string
	retryAfter time.Duration
}

func (s *sender) record(ctx context.Context, m message, try attempt) error {
	switch {
	case try.result == delivered:
		s.delivered = m.Key
		return s.commit(ctx, s.messages.Delete(m.Key))
	case try.result == unanswered && len(m.Unanswered)+1 >= maxUnanswered, try.result == refused && s.work.Clock.Since(m.Written) > maxRefusedAge:
		return s.drop(ctx, m, try.problem)
	case try.result == unanswered:
		m.Unanswered = append(slices.Clip(m.Unanswered), s.work.Clock.Now().UTC())
	case m.Problem == try.problem:
		return nil
	}
	slog.Warn("a notification was not delivered, and will be tried again", "cause", try.problem)
	m.Problem = try.problem
	return s.commit(ctx, s.messages.Put(m.Key, m))
}

func (s *sender) drop(ctx context.Context, m message, cause string) error {
	slog.Warn("a notification was dropped", "cause", cause, "text", m.Text)
	return s.commit(ctx, s.messages.Delete(m.Key))
}

func (s *sender) commit(ctx context.Context, op store.TxnOp) error {
	revision, err := s.store.Commit(ctx, op, s.work.Term.Fence())
	s.backlog.WaitFor(ctx, revision)
	return err
}

// aboutTheWebhook are the statuses that say nothing of the message.
var aboutTheWebhook = []int{
	http.StatusUnauthorized, http.StatusNotFound, http.StatusGone, http.StatusTooManyRequests,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

func (s *sender) send(ctx context.Context, m message) attempt {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent.Store(true) }})
	reply, err := outbound.Call(ctx, outbound.Client(""), http.MethodPost, s.config.URL, s.config.bodyOf(m, s.work.Clock.Now()), nil)
	switch answer := "it answered " + phrase.Clip(reply.String(), 200); {
	case errors.Is(err, context.DeadlineExceeded) && sent.Load():
		return attempt{result: unanswered, problem: outbound.ErrorText(err)}
	case err != nil:
		return attempt{result: webhookDown, problem: outbound.ErrorText(err)}
	case slices.Contains(aboutTheWebhook, reply.Status):
		return attempt{result: webhookDown, problem: answer, retryAfter: reply.RetryAfter}
	case reply.Status/100 != 2:
		return attempt{result: refused, problem: answer}
	}
	return attempt{result: delivered}
}
