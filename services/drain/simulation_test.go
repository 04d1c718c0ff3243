package drain

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

var errOutage = fault.New(fault.Unavailable, "cluster-unreachable", "No answer.")

// simulation drives the state machine of a drain of node a, against a model that is filled by hand.
type simulation struct {
	*clustertest.Cluster
	t        *testing.T
	now      time.Time
	state    state
	observed observation
	// reply, if set, replaces the model's answer to a node request.
	reply func(*nodeReply)

	events []Event
	// sent names the pods whose removal the last reconcile asked for, and asked is its node requests.
	sent  []string
	asked []nodeVerb
}

func newSimulation(t *testing.T) *simulation {
	s := &simulation{Cluster: clustertest.New("a", "b"), t: t, now: time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)}
	s.observed = observation{
		config: Config{ClaimFor: 45 * time.Second, VolumeWait: 30 * time.Second}, model: s.Model, inFlight: inFlight{},
		known: func(id string) (known, running bool) { return id == "own", true },
	}
	return s
}

// store makes the record, and start also reconciles it once.
func (s *simulation) store(options rules.Options) {
	var err error
	if s.observed.policy, err = options.Check(); err != nil {
		s.t.Fatal(err)
	}
	planned := plan.MakeFresh(s.Model, s.Node("a"), s.observed.policy)
	accepted := planned.Losses.Where(func(loss rules.PodLoss) bool { return loss.Finding.Accepted })
	s.observed.policy.Consent = accepted.Consent()
	var d Drain
	d, s.events = begin(Drain{ID: "own", By: "ana", Holder: s.state.Holder, NewNodes: NewNodes{Inherited: s.state.unplaced(s.Model)}}, s.Node("a"), planned, s.observed, s.now)
	s.state = newState(d)
}

func (s *simulation) start(options rules.Options) {
	s.store(options)
	s.after(0)
}

// after reconciles once the time has passed.
func (s *simulation) after(d time.Duration) {
	s.now, s.sent, s.asked = s.now.Add(d), nil, nil
	observed := s.observed
	s.observed.answers = nil
	for s.state.State == Running {
		before, kept := s.state, slices.Clone(s.state.Pods)
		var asked actions
		s.state, asked = advance(s.state, observed, s.now)
		if !slices.Equal(before.Pods, kept) {
			s.t.Error("advance changed its argument")
		}
		s.events = append(s.events, asked.events...)
		for _, request := range asked.removals {
			s.observed.inFlight[request.pod.UID] = request.budget
			s.sent = append(s.sent, request.pod.Name)
		}
		if asked.request.verb == "" {
			return
		}
		s.asked = append(s.asked, asked.request.verb)
		observed.answers, observed.reply = nil, s.serve(asked.request)
	}
}

func (s *simulation) serve(request nodeRequest) nodeReply {
	reply := nodeReply{nodeRequest: request, node: s.Node("a")}
	if reply.node == nil {
		reply.err = cluster.NoSuchNode("a")
	}
	if s.reply != nil {
		s.reply(&reply)
	}
	if reply.err != nil || request.verb == readNode {
		return reply
	}
	edit := s.state.claimOnNode(s.observed.known).Renew
	if request.verb == placeClaim {
		edit = s.state.claimOnNode(s.observed.known).Place
	}
	var holds []cluster.Hold
	if holds, reply.err = edit(reply.node.NodeState, s.now, request.until); reply.err == nil {
		s.SetNode("a", clustertest.Holds(holds...))
		reply.version = s.NodeVersion()
	}
	return reply
}

func (s *simulation) fail(verb nodeVerb, err error) {
	s.reply = func(reply *nodeReply) {
		if reply.verb == verb {
			reply.err = err
		}
	}
}

// answer has the API server answer a pod's removal, which must be in flight, and reconciles.
func (s *simulation) answer(name string, o *obstacle) {
	s.t.Helper()
	for uid := range s.observed.inFlight {
		if pod := s.Pod(uid); pod.Name == name {
			delete(s.observed.inFlight, uid)
			s.observed.answers = []answer{{pod: pod, obstacle: o, generation: 2}}
			s.after(0)
			return
		}
	}
	s.t.Fatalf("no removal of %s is in flight", name)
}

func (s *simulation) terminate(name string, finalizers ...string) {
	s.SetPod(name, func(pod *corev1.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds, pod.Finalizers = new(metav1.NewTime(s.now.Add(30*time.Second))), new(int64(30)), finalizers
	})
}

// evict accepts a pod's eviction, and remove also has it stop a second later.
func (s *simulation) evict(name string) {
	s.t.Helper()
	s.terminate(name)
	s.answer(name, nil)
}

func (s *simulation) remove(name string) {
	s.t.Helper()
	s.evict(name)
	s.DeletePod(name)
	s.after(time.Second)
}

// String is the drain's state, each pod's, and the removals just sent.
func (s *simulation) String() string {
	text := string(s.state.State)
	for _, entry := range s.state.Pods {
		text += " " + entry.Name + ":" + string(entry.State)
	}
	if len(s.sent) > 0 {
		text += " sent:" + strings.Join(s.sent, ",")
	}
	return text
}

// transition is what happens to a drain, what String must then say, and words of its or a pod's message.
type transition struct {
	name       string
	happens    func(*simulation)
	want, says string
}

func testTransitions(t *testing.T, transitions []transition) {
	for _, c := range transitions {
		t.Run(c.name, func(t *testing.T) {
			s := newSimulation(t)
			c.happens(s)
			said := s.state.Message.String()
			for _, entry := range s.state.Pods {
				said += " | " + entry.Message.String() + " " + entry.NextStep.String()
			}
			if s.String() != c.want || !strings.Contains(said, c.says) {
				t.Errorf("got  %s: %s\nwant %s: %s", s, said, c.want, c.says)
			}
			for i, event := range s.events {
				if event.Seq != int64(i+1) {
					t.Errorf("event %d has the number %d", i+1, event.Seq)
				}
			}
			if last := s.events[len(s.events)-1]; last.Seq != s.state.Seq || last.State != s.state.State {
				t.Errorf("the history ends with %+v", last)
			}
			s.checkNarrowed()
		})
	}
}

// checkNarrowed holds for every drain: someone who sees none of its pods is told the same of its end, and no name.
func (s *simulation) checkNarrowed() {
	seesNone := func(string) bool { return false }
	whole, narrowed := &s.state.Drain, s.state.Narrow(s.Model, seesNone)
	told := struct {
		Drain     *Drain
		Summaries []*Summary
		Events    []Event
	}{Drain: narrowed, Summaries: []*Summary{whole.Summary().Narrow(seesNone), narrowed.Summary()}}
	for _, event := range s.events {
		told.Events = append(told.Events, event.Narrow(seesNone))
	}
	text, err := json.Marshal(told)
	names := append([]string{clustertest.Namespace}, whole.Volumes...)
	for _, pod := range whole.Pods {
		names = append(names, `"`+pod.Name+`"`, "/"+pod.Name)
	}
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(string(text), name) }) {
		s.t.Errorf("a tenant is told %s: %v", text, err)
	}
	if narrowed.Headline() != whole.Headline() || narrowed.Harmed() != whole.Harmed() || len(narrowed.ShownPods()) > 0 {
		s.t.Errorf("a tenant is told %q for %q", narrowed.Headline(), whole.Headline())
	}
}
