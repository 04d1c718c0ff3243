package lab

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	kubeletWorkers = 8
	leaseWorkers   = 32
	leaseInterval  = 10 * time.Second
	retryInterval  = 200 * time.Millisecond
)

// kubelets stands in for the kubelet of every node that is powered on.
type kubelets struct {
	client      kubernetes.Interface
	start, stop time.Duration
	informer    cache.SharedIndexInformer
	pods        corelisters.PodLister
	queue       workqueue.TypedDelayingInterface[cache.ObjectName]

	// renewing keeps a late renewal from overwriting the lease of a node just powered off.
	renewing sync.RWMutex
	mu       sync.Mutex
	alive    map[string]bool
	began    map[transition]time.Time
	nodeAt   map[string]string // by address
	// statuses are what each kubelet registered.
	statuses  map[string]corev1.NodeStatus
	summaries map[string]http.HandlerFunc
	// logs are those of the actions' pods, which actions plays.
	logs    map[types.UID]*strings.Builder
	hosts   map[string]host
	actions sync.WaitGroup
	crowd   atomic.Pointer[crowdUsage]
}

// transition is one pod's start or stop.
type transition struct {
	pod      types.UID
	stopping bool
}

func newKubelets(client kubernetes.Interface, start, stop time.Duration) *kubelets {
	informer := coreinformers.NewPodInformer(client, corev1.NamespaceAll, 0, cache.Indexers{})
	k := &kubelets{
		client: client, start: start, stop: stop,
		informer: informer, pods: corelisters.NewPodLister(informer.GetIndexer()),
		queue: workqueue.NewTypedDelayingQueue[cache.ObjectName](),
		alive: map[string]bool{}, began: map[transition]time.Time{},
		statuses: map[string]corev1.NodeStatus{}, nodeAt: map[string]string{}, summaries: map[string]http.HandlerFunc{},
		logs: map[types.UID]*strings.Builder{}, hosts: map[string]host{},
	}
	enqueue := func(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod))) }
	// Adding a handler fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, pod any) { enqueue(pod) },
		DeleteFunc: func(gone any) {
			if pod, ok := gone.(*corev1.Pod); ok {
				k.forget(pod.UID)
			}
		},
	})
	return k
}

func (k *kubelets) run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { k.informer.RunWithContext(ctx) })
	running.Go(func() { wait.UntilWithContext(ctx, k.renewLeases, leaseInterval) })
	running.Go(func() { wait.UntilWithContext(ctx, k.reportAgain, leaseInterval) })
	for range kubeletWorkers {
		running.Go(func() { k.work(ctx) })
	}
	<-ctx.Done()
	k.queue.ShutDown()
	running.Wait()
	k.actions.Wait()
}

func (k *kubelets) work(ctx context.Context) {
	for {
		name, closed := k.queue.Get()
		if closed {
			return
		}
		if pod, err := k.pods.Pods(name.Namespace).Get(name.Name); err == nil && k.isAlive(pod.Spec.NodeName) {
			if again := k.syncPod(ctx, pod); again > 0 {
				k.queue.AddAfter(name, again)
			}
		}
		k.queue.Done(name)
	}
}

// renewLeases sends several requests at a time, or a busy machine would let the last nodes' leases run out.
func (k *kubelets) renewLeases(ctx context.Context) {
	nodes := k.aliveNodes()
	workqueue.ParallelizeUntil(ctx, leaseWorkers, len(nodes), func(i int) {
		k.renewing.RLock()
		defer k.renewing.RUnlock()
		if k.isAlive(nodes[i]) {
			_ = renewLease(ctx, k.client, nodes[i], time.Now()) // The next round tries again.
		}
	})
}

// reportAgain fills in the status of a Node that someone has deleted and made anew.
func (k *kubelets) reportAgain(ctx context.Context) {
	nodes, err := k.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	for i := 0; err == nil && i < len(nodes.Items); i++ {
		node := &nodes.Items[i]
		k.mu.Lock()
		status, registered := k.statuses[node.Name]
		k.mu.Unlock()
		if registered && node.Status.NodeInfo.KubeletVersion == "" && k.isAlive(node.Name) {
			node.Status = status
			node.Status.Conditions = conditions(true, time.Now())
			_, _ = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{FieldManager: "kubelet"}) // The next round tries again.
		}
	}
}

func (k *kubelets) setAlive(node string, alive bool) {
	k.renewing.Lock()
	defer k.renewing.Unlock()
	k.mu.Lock()
	if alive {
		k.alive[node] = true
	} else {
		delete(k.alive, node)
	}
	k.mu.Unlock()
	for _, pod := range k.allPods() {
		if pod.Spec.NodeName == node {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	}
}

func (k *kubelets) allPods() []*corev1.Pod {
	pods, _ := k.pods.List(labels.Everything()) // A cache lookup can't fail.
	return pods
}

func (k *kubelets) isAlive(node string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.alive[node]
}

func (k *kubelets) aliveNodes() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Sorted(maps.Keys(k.alive))
}

// remaining is what is left of a delay that began when it was first asked about.
func (k *kubelets) remaining(t transition, delay time.Duration) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, begun := k.began[t]; !begun {
		k.began[t] = time.Now()
	}
	return delay - time.Since(k.began[t])
}

func (k *kubelets) forget(pod types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.began, transition{pod, false})
	delete(k.began, transition{pod, true})
	delete(k.logs, pod)
}
