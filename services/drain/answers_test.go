package drain_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (r *rig) dryRun(ctx context.Context, pod string) error {
	return kubernetes.NewForConfigOrDie(r.credentials).CoreV1().RESTClient().Post().
		Namespace(r.Name).Resource("pods").Name(pod).SubResource("eviction").Param("dryRun", metav1.DryRunAll).MaxRetries(0).
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: r.Name, Name: pod}}).Do(ctx).Error()
}

// awaitRefusal waits until a rule that the test has just made refuses the pod's eviction.
func (r *rig) awaitRefusal(pod string) {
	r.T.Helper()
	labtest.Eventually(r.T, "the rule is in force", func() bool { return r.dryRun(r.T.Context(), pod) != nil })
}

// admitEvictions registers a real admission webhook. Its judge returns a refusal, or nil.
func (r *rig) admitEvictions(judge func(pod string) *metav1.Status) {
	address, authority := labtest.ServeTLS(r.T, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(request.Body).Decode(&review) == nil {
			refusal := judge(review.Request.Name)
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: refusal == nil, Result: refusal}
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	r.Make(&registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: r.Name},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "mover.example.com", AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(30)), SideEffects: new(registrationv1.SideEffectClassNone),
			ClientConfig:      registrationv1.WebhookClientConfig{URL: &address, CABundle: authority},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: r.Name}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
			}},
		}},
	})
}

func TestAWebhookRefusesAndItsOperatorMovesThePod(t *testing.T) {
	t.Parallel()
	for _, code := range []int32{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusForbidden, http.StatusNotFound} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r := newRig(t, labtest.Bare)
			r.Run(labtest.Managed(r.App("vm"), r.node))
			r.admitEvictions(func(string) *metav1.Status { return &metav1.Status{Code: code, Message: "live migration has begun"} })
			r.awaitRefusal("vm")

			d := r.start(rules.Options{})
			r.awaitPod(d, "vm", drain.Blocked, "live migration has begun")
			labtest.Eventually(t, "it is asked again", func() bool { return r.asked("vm") >= 2 })
			r.DeletePod("vm")
			r.ends(d, drain.Succeeded)
		})
	}
}

func TestThrottlingIsNotBlamedOnABudget(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("web"), r.node))
	var account string
	account, r.credentials = r.Account(labtest.Allow("*", "*"))
	r.Make(&flowcontrolv1.PriorityLevelConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: account},
		Spec: flowcontrolv1.PriorityLevelConfigurationSpec{Type: flowcontrolv1.PriorityLevelEnablementLimited, Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
			NominalConcurrencyShares: new(int32(1)), BorrowingLimitPercent: new(int32(0)),
			LimitResponse: flowcontrolv1.LimitResponse{Type: flowcontrolv1.LimitResponseTypeReject},
		}},
	}, &flowcontrolv1.FlowSchema{
		ObjectMeta: metav1.ObjectMeta{Name: account},
		Spec: flowcontrolv1.FlowSchemaSpec{
			MatchingPrecedence: 10, PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: account},
			Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
				Subjects: []flowcontrolv1.Subject{{Kind: "ServiceAccount", ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: r.Name, Name: account}}},
				ResourceRules: []flowcontrolv1.ResourcePolicyRule{
					{Verbs: []string{"create"}, APIGroups: []string{""}, Resources: []string{"pods/eviction"}, Namespaces: []string{r.Name}},
				},
			}},
		},
	})
	labtest.Eventually(t, "the flow schema is in force", func() bool {
		schema, err := r.Client.FlowcontrolV1().FlowSchemas().Get(t.Context(), account, metav1.GetOptions{})
		return err == nil && len(schema.Status.Conditions) > 0
	})
	// The level has a few seats. Sitters take them one by one, held in a webhook, until one is turned away.
	released, release := context.WithCancel(t.Context())
	defer release()
	seated := make(chan struct{}, 1)
	r.admitEvictions(func(pod string) *metav1.Status {
		if pod == "sitter" {
			seated <- struct{}{}
			<-released.Done()
		}
		return nil
	})
	labtest.Eventually(t, "every seat is taken", func() bool {
		answer := make(chan error, 1)
		go func() { answer <- r.dryRun(released, "sitter") }()
		select {
		case <-seated:
			return false
		case err := <-answer:
			return apierrors.IsTooManyRequests(err)
		}
	})

	d := r.start(rules.Options{})
	r.awaitPod(d, "web", drain.Blocked, "throttling")
	release()
	r.ends(d, drain.Succeeded)
}

func TestATerminatingNamespaceIsWaitedFor(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("web"), r.node))
	labtest.Must(t, r.Client.CoreV1().Namespaces().Delete(t.Context(), r.Name, metav1.DeleteOptions{}))
	r.awaitRefusal("web")

	d := r.start(rules.Options{})
	r.awaitPod(d, "web", drain.Blocked, "Namespace "+r.Name+" is terminating")
	r.DeletePod("web")
	r.ends(d, drain.Succeeded)
}

func TestAPodSwappedWhileItsEvictionIsOnTheWayIsSpared(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("db-0"), r.node))
	elsewhere := r.Node()
	sent, swapped := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(sent) })
	r.intercept = func(_ http.ResponseWriter, request *http.Request) bool {
		if isEviction(request) {
			announce()
			<-swapped
		}
		return false
	}

	d := r.start(rules.Options{})
	<-sent
	r.DeletePod("db-0")
	r.Run(labtest.Managed(r.App("db-0"), elsewhere))
	close(swapped)
	r.ends(d, drain.Succeeded)
	if r.Pod("db-0").DeletionTimestamp != nil || r.asked("db-0") != 1 {
		t.Errorf("the successor was evicted, or asked for: %d requests", r.asked("db-0"))
	}
}

func TestGracePeriods(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		option *int64
		want   int64
	}{"the pod's own": {nil, 450}, "negative keeps the pod's own": {seconds(-1), 450}, "given": {seconds(700), 700}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, labtest.Bare)
			slow := r.App("slow").Annotated(lab.StopAfter, "1h").With(func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = seconds(450) })
			r.Run(labtest.Managed(slow, r.node))

			d := r.start(rules.Options{GracePeriodSeconds: tc.option})
			r.awaitPod(d, "slow", drain.Terminating, "Evicted")
			if got := *r.Pod("slow").DeletionGracePeriodSeconds; got != tc.want {
				t.Errorf("the pod got %d s, want %d", got, tc.want)
			}
			if got := int64(d.Deadline.Sub(d.Started).Seconds()); got != 600+tc.want {
				t.Errorf("the timeout is %d s, want ten minutes plus %d", got, tc.want)
			}
		})
	}
}

func TestAServerWithoutEvictionIsRefused(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("web"), r.node))
	r.intercept = func(w http.ResponseWriter, request *http.Request) bool {
		if request.URL.Path != "/api/v1" {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"kind":"APIResourceList","groupVersion":"v1","resources":[{"name":"pods","kind":"Pod"}]}`)
		return true
	}
	r.refused(rules.Options{}, fault.Conflict, "no Eviction API")
	r.untouched()
	if r.Pod("web").DeletionTimestamp != nil {
		t.Error("the pod was deleted")
	}
}

func TestAMissingPermissionIsNamedBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	for lacks, granted := range map[string][2]string{"create pods/eviction": {"patch", "nodes"}, "patch nodes": {"create", "pods/eviction"}} {
		t.Run(lacks, func(t *testing.T) {
			r := newRig(t, labtest.Bare)
			r.Run(labtest.Managed(r.App("web"), r.node))
			_, r.credentials = r.Account(labtest.Allow("get list watch", "*"), labtest.Allow(granted[0], granted[1]))
			r.refused(rules.Options{}, fault.Forbidden, lacks)
			r.untouched()
		})
	}
}
