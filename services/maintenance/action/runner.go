package action

import (
	"context"
	"io"
	"time"

	"golang.org/x/sync/semaphore"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	requestTimeout = 10 * time.Second
	// A kubelet applies a limit in bytes from the start of the lines, so that limit is generous.
	logLines = 1000
	logBytes = 1 << 20
)

// Config holds the settings of actions.
type Config struct {
	Namespace string  `name:"action-namespace" group:"Maintenance" placeholder:"NAME" help:"Where the privileged pods of actions run. With none, actions are off."`
	Image     string  `name:"action-image" group:"Maintenance" placeholder:"IMAGE" help:"The image of those pods, which needs nsenter. In a cluster: Nodeyard's own."`
	Dir       string  `name:"actions-dir" group:"Maintenance" placeholder:"DIR" help:"Your own actions, *.yaml. reboot is built in."`
	Catalog   Catalog `kong:"-"`
}

// Load checks the settings, and fills the catalog.
func (c *Config) Load() (err error) {
	if c.Namespace != "" && len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		return fault.BadFlag("--action-namespace must be the name of a namespace, not %q.", c.Namespace)
	}
	c.Catalog, err = Load(c.Dir)
	return err
}

// Runner makes, reads and deletes the pods of actions.
type Runner struct {
	Config
	conn   *cluster.Connection
	pods   typedcorev1.PodInterface
	checks *semaphore.Weighted
}

// NewRunner returns nil if actions are off. With no image, it takes the image of Nodeyard's own pod.
func NewRunner(ctx context.Context, config Config, conn *cluster.Connection, own types.NamespacedName) (_ *Runner, err error) {
	if config.Namespace == "" {
		return nil, nil
	}
	if config.Image == "" && own.Name == "" {
		return nil, errNoImage
	}
	if config.Image == "" {
		config.Image, err = imageOf(ctx, conn, own)
	}
	return &Runner{Config: config, conn: conn, pods: conn.Client.CoreV1().Pods(config.Namespace), checks: semaphore.NewWeighted(MaxChecksAtOnce)}, err
}

func imageOf(ctx context.Context, conn *cluster.Connection, own types.NamespacedName) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Nodeyard may list pods, but need not be allowed to get one.
	list, err := conn.Client.CoreV1().Pods(own.Namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", own.Name).String()})
	if err != nil {
		return "", conn.Explain(err, "list", "pods")
	}
	for _, pod := range list.Items {
		for _, container := range pod.Spec.Containers {
			if len(pod.Spec.Containers) == 1 || container.Name == "nodeyard" {
				return container.Image, nil
			}
		}
	}
	return "", errNoImage
}

var errNoImage = fault.New(fault.Invalid, "bad-flag",
	"--action-namespace needs --action-image, since Nodeyard finds no pod of its own to take the image from. Name Nodeyard's image, or any that has nsenter.")

func (r *Runner) explain(err error, verb, resource string) error {
	if err == nil {
		return nil
	}
	if apierrors.IsNotFound(err) {
		return fault.New(fault.Conflict, "cluster-refused", "Cluster %s has no namespace %s for the pods of actions. Create it.", r.conn.Name, r.Namespace)
	}
	return r.conn.Explain(err, verb, resource+" in namespace "+r.Namespace)
}

// DryRun tries a task without running it, so that a missing permission or a pod security rule shows before the night.
func (r *Runner) DryRun(ctx context.Context, task Task) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := r.pods.Create(ctx, task.pod(r.Config), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return r.explain(err, "create", "pods")
	}
	for _, needed := range []authorizationv1.ResourceAttributes{{Verb: "get"}, {Verb: "delete"}, {Verb: "get", Subresource: "log"}} {
		needed.Namespace, needed.Resource = r.Namespace, "pods"
		allowed, err := r.conn.May(ctx, needed)
		if err != nil {
			return err
		}
		if !allowed {
			return r.conn.MissingPermission("get and delete", "pods, and get pods/log, in namespace "+r.Namespace)
		}
	}
	return nil
}

// Start makes the task's pod, unless it exists.
func (r *Runner) Start(ctx context.Context, task Task) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := r.pods.Create(ctx, task.pod(r.Config), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return r.explain(err, "create", "pods")
}

// Read returns a pod's status and output. If the kubelet doesn't answer, the earlier output stands.
func (r *Runner) Read(ctx context.Context, name, earlierOutput string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := r.pods.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Status{Output: earlierOutput}, nil
	}
	if err != nil {
		return Status{Output: earlierOutput}, r.explain(err, "get", "pods")
	}
	status := statusOf(pod)
	status.Output = earlierOutput
	if status.Phase == corev1.PodPending {
		return status, nil
	}
	log, err := r.readLog(ctx, name)
	switch {
	case err == nil:
		status.Output = lastOutput(log)
	// The kubelet of a node that reboots is expected not to answer.
	case status.Phase != corev1.PodRunning && pod.Labels[cluster.ActionLabel] == string(Script):
		status.Output = lastOutput(earlierOutput + "… the rest of the output could not be read: " + phrase.Clip(err.Error(), 300) + "\n")
	}
	return status, nil
}

func (r *Runner) readLog(ctx context.Context, name string) (string, error) {
	stream, err := r.pods.GetLogs(name, &corev1.PodLogOptions{TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes))}).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = stream.Close() }()
	log, err := io.ReadAll(io.LimitReader(stream, logBytes))
	return string(log), err
}

// Pod is a pod of an action or of a check that is not being deleted. That of a check has no Maintenance.
type Pod struct {
	Name, Maintenance, Node string
	UID                     types.UID
	Finished                bool
}

// List returns the pods of all actions in the namespace.
func (r *Runner) List(ctx context.Context) (pods []Pod, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := r.pods.List(ctx, metav1.ListOptions{LabelSelector: cluster.ActionLabel})
	if err != nil {
		return nil, r.explain(err, "list", "pods")
	}
	for _, pod := range list.Items {
		isOwn := pod.Labels[maintenanceLabel] != "" || pod.Labels[cluster.ActionLabel] == checkLabel
		if isOwn && pod.DeletionTimestamp == nil {
			pods = append(pods, Pod{Name: pod.Name, Maintenance: pod.Labels[maintenanceLabel], Node: pod.Spec.NodeName, UID: pod.UID, Finished: hasEnded(pod.Status.Phase)})
		}
	}
	return pods, nil
}

// Delete removes a pod. A script that still runs gets SIGTERM, and 30 seconds.
func (r *Runner) Delete(ctx context.Context, pod Pod) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := r.pods.Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return r.explain(err, "delete", "pods")
}
