package alerts

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/outbound"
)

// maxFor bounds the wait after a restart. A rule that takes longer to fire shows as pending by then.
const maxFor = 15 * time.Minute

// These say that a Prometheus can't vouch for the cluster, however long one waits.
var (
	ErrNoRules      = errors.New("it has no alerting rules")
	ErrOtherCluster = errors.New("its kube_node_info names none of this cluster's nodes")
)

// life is the proof that Prometheus' rules run.
type life struct {
	// warmUp is how long the rules must have run. uptime is 0 if the server doesn't say.
	warmUp, uptime time.Duration
	warmingUp      bool
	broken         []Alert
}

func (l life) warmIn() time.Duration {
	if l.uptime == 0 {
		return 0
	}
	return max(l.warmUp-l.uptime, 0)
}

// rule is an alerting rule, and how often it is evaluated.
type rule struct {
	promv1.AlertingRule
	interval time.Duration
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

func (s *Source) proofOfLife(ctx context.Context) (l life, err error) {
	rules, err := s.rules(ctx)
	if err != nil {
		return l, err
	}
	clock, err := s.vector(ctx, "vector(time())")
	if err != nil || len(clock) == 0 {
		return l, lo.CoalesceOrEmpty(err, errors.New("it doesn't tell its time"))
	}
	now := time.Unix(0, 0).Add(seconds(float64(clock[0].Value)))
	for _, r := range rules {
		// The first evaluation may come before there is data, and the last has to follow the rule's "for".
		l.warmUp = max(l.warmUp, min(seconds(r.Duration), maxFor)+2*r.interval)
		switch {
		case r.LastEvaluation.IsZero():
			l.warmingUp = true
		case r.Health == promv1.RuleHealthBad || now.Sub(r.LastEvaluation) > 3*r.interval+time.Minute:
			l.broken = append(l.broken, Alert{Name: r.Name, State: Broken})
		}
	}
	// A server that answers for others, as Thanos does, stays up while one of them loses its data.
	newData, err := s.vector(ctx, fmt.Sprintf("count(up) unless count(up offset %s)", model.Duration(max(l.warmUp, time.Second))))
	if err != nil {
		return l, err
	}
	l.uptime, err = s.uptime(ctx, now)
	l.warmingUp = l.warmingUp || len(newData) > 0 || l.warmIn() > 0
	return l, err
}

// rules returns the critical alerting rules, or all if none is labelled so.
func (s *Source) rules(ctx context.Context) ([]rule, error) {
	answer, err := s.api.Rules(ctx, nil)
	if err != nil {
		return nil, errors.New("its rules can't be read: " + outbound.ErrorText(err))
	}
	var all []rule
	for _, group := range answer.Groups {
		for _, listed := range group.Rules {
			if alerting, isAlerting := listed.(promv1.AlertingRule); isAlerting {
				all = append(all, rule{alerting, seconds(group.Interval)})
			}
		}
	}
	if len(all) == 0 {
		return nil, ErrNoRules
	}
	critical := lo.Filter(all, func(r rule, _ int) bool { return r.Labels["severity"] == "critical" })
	return lo.CoalesceSliceOrEmpty(critical, all), nil
}

// uptime is 0 for a server that has no such page, as Mimir and VictoriaMetrics.
func (s *Source) uptime(ctx context.Context, now time.Time) (time.Duration, error) {
	info, err := s.api.Runtimeinfo(ctx)
	if refusal, isRefusal := errors.AsType[*promv1.Error](err); isRefusal && (refusal.Type == promv1.ErrClient || refusal.Type == promv1.ErrBadResponse) {
		return 0, nil
	}
	if err != nil {
		return 0, errors.New(outbound.ErrorText(err))
	}
	return max(now.Sub(info.StartTime), time.Nanosecond), nil
}

// CheckWatches returns ErrOtherCluster if Prometheus knows of nodes, and of none of these.
func (s *Source) CheckWatches(ctx context.Context, nodes []string) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	names := strings.Join(lo.Map(nodes, func(name string, _ int) string { return regexp.QuoteMeta(name) }), "|")
	others, err := s.vector(ctx, fmt.Sprintf("count(kube_node_info) unless count(kube_node_info{node=~%[1]q} or kube_node_info{exported_node=~%[1]q})", names))
	if len(others) > 0 {
		return ErrOtherCluster
	}
	return err
}
