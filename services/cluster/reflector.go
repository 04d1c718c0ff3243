package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nodeyard/nodeyard/services/base/background"
)

const (
	minPageSize  = 100
	maxPageSize  = 1000
	pageTimeout  = time.Minute
	watchSeconds = 480
	// A watch counts as working once it has stayed open this long: client-go
	// answers some network errors with a watch that closes at once.
	minWatchDuration = 200 * time.Millisecond
	minRetryDelay    = 200 * time.Millisecond
	maxRetryDelay    = 3 * time.Second
	// A missing permission comes only when somebody edits a role.
	maxForbiddenRetryDelay = time.Minute
)

var errWatchClosed = errors.New("the connection closes as soon as it opens")

type objectList interface {
	runtime.Object
	metav1.ListInterface
}

type listWatcher[L objectList] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// reflector lists and watches one resource into the model. It replaces client-go's,
// which holds every full object while it lists and can't say that its watch is lost.
type reflector struct {
	resource Resource
	list     func(context.Context, metav1.ListOptions) (page, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	model    *Model
	// fieldSelector is empty for all objects.
	fieldSelector string
	// resourceVersion is where the watch resumes; empty asks for a new list.
	resourceVersion string
	retryDelay      time.Duration
}

func newReflector[L objectList](model *Model, resource Resource, source listWatcher[L]) *reflector {
	list := func(ctx context.Context, options metav1.ListOptions) (page, error) {
		items, err := source.List(ctx, options)
		return decodedPage(items), err
	}
	return &reflector{resource: resource, list: list, watch: source.Watch, model: model}
}

// newCustomReflector follows version v1 of a custom resource.
func newCustomReflector(model *Model, resource Resource, client dynamic.Interface) *reflector {
	return newReflector(model, resource, client.Resource(schema.ParseGroupResource(string(resource)).WithVersion("v1")))
}

func newPodReflector(model *Model, core typedcorev1.CoreV1Interface) *reflector {
	list := func(ctx context.Context, options metav1.ListOptions) (page, error) {
		return podPage(ctx, core.RESTClient(), options)
	}
	return &reflector{resource: Pods, list: list, watch: core.Pods("").Watch, model: model}
}

func (r *reflector) run(ctx context.Context, conn *Connection) {
	r.retryDelay = minRetryDelay
	// The nodes come first, since a page can list them while the rest is read.
	if r.resource != Nodes {
		r.model.Changes().Await(ctx, func() bool { return !r.model.IsLoading(Nodes) })
	}
	// An Event's place in memory depends on whether its node is known.
	if r.resource == NodeEvents {
		r.model.Changes().Await(ctx, func() bool { return r.model.Watches(Nodes) })
	}
	for ctx.Err() == nil {
		verb, step := "watch", r.watchChanges
		if r.resourceVersion == "" {
			verb, step = "list", r.relist
		}
		err := step(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		switch {
		case isExpired(err):
			r.resourceVersion = ""
			r.model.setSyncState(r.resource, errRelisting)
		case r.isUnserved(err):
			r.resourceVersion = ""
			r.model.removeAllExcept(r.resource, nil)
			r.model.setSyncState(r.resource, nil)
		case r.resource == NodeEvents && verb == "watch" && LacksPermission(err):
			r.resourceVersion = "" // They are few, so a list each minute stands in for the watch.
		default:
			r.model.setSyncState(r.resource, conn.Explain(err, verb, string(r.resource)))
		}
		r.backOff(ctx, err)
	}
}

// isExpired reports whether the server can't serve the resource version or continue token that it was given.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// isUnserved reports whether the cluster lacks the resource, and so has none.
func (r *reflector) isUnserved(err error) bool {
	return r.resource.mayBeUnserved() && apierrors.IsNotFound(err)
}

func (r *reflector) backOff(ctx context.Context, cause error) {
	background.Sleep(ctx, wait.Jitter(r.retryDelay, 0.3))
	limit := maxRetryDelay
	if LacksPermission(cause) || r.isUnserved(cause) {
		limit = maxForbiddenRetryDelay
	}
	r.retryDelay = min(2*r.retryDelay, limit)
}

// relist puts each page into the model while the next is on its way, then removes whatever it didn't see.
func (r *reflector) relist(ctx context.Context) error {
	listed := sets.New[uidHash]()
	put := func(item runtime.Object) error {
		listed.Insert(hashOf(item.(metav1.Object).GetUID()))
		r.model.Put(item)
		return nil
	}
	var putting errgroup.Group
	putting.SetLimit(1)
	var last metav1.ListMeta
	for asked := int64(0); ; {
		// Pages grow with the list, so that many small clusters can be listed at once in little memory.
		limit := min(max(asked/10, minPageSize), maxPageSize)
		asked += limit
		page, err := r.listPage(ctx, limit, last.Continue)
		if err != nil {
			return cmp.Or(err, putting.Wait())
		}
		last = metav1.ListMeta{Continue: page.GetContinue(), ResourceVersion: page.GetResourceVersion()}
		putting.Go(func() error { return page.eachItem(put) })
		if last.Continue == "" {
			break
		}
	}
	if err := putting.Wait(); err != nil {
		return err
	}
	r.model.removeAllExcept(r.resource, listed)
	r.resourceVersion = last.ResourceVersion
	r.model.setSyncState(r.resource, nil)
	return nil
}

func (r *reflector) listPage(ctx context.Context, limit int64, continueToken string) (page, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return r.list(ctx, metav1.ListOptions{Limit: limit, Continue: continueToken, FieldSelector: r.fieldSelector})
}

// watchChanges returns nil when the server ends a watch that had been working.
func (r *reflector) watchChanges(ctx context.Context) error {
	watcher, err := r.watch(ctx, metav1.ListOptions{
		ResourceVersion: r.resourceVersion, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds)), FieldSelector: r.fieldSelector,
	})
	if err != nil {
		return err
	}
	defer watcher.Stop()

	stayedOpen := time.After(minWatchDuration)
	errOnClose := errWatchClosed
	for {
		select {
		case <-stayedOpen:
			errOnClose = nil
			r.retryDelay = minRetryDelay
			r.model.setSyncState(r.resource, nil)
		case event, open := <-watcher.ResultChan():
			if !open {
				return errOnClose
			}
			if err := r.apply(event); err != nil {
				return err
			}
		}
	}
}

func (r *reflector) apply(event watch.Event) error {
	switch event.Type {
	case watch.Error:
		return apierrors.FromObject(event.Object)
	case watch.Added, watch.Modified:
		r.model.Put(event.Object)
	case watch.Deleted:
		r.model.Delete(event.Object)
	}
	// A bookmark does only this.
	r.resourceVersion = event.Object.(metav1.Object).GetResourceVersion()
	return nil
}
