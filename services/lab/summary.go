package lab

import (
	"fmt"
	"hash/crc32"
	"net"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ScriptSummary has a node's kubelet answer /stats/summary with a handler of the caller's.
func (l *Lab) ScriptSummary(node string, answer http.HandlerFunc) {
	l.kubelets.mu.Lock()
	defer l.kubelets.mu.Unlock()
	l.kubelets.summaries[node] = answer
}

// address gives a node an internal address if it has none, and remembers whose it is.
func (k *kubelets) address(node *corev1.Node) {
	k.mu.Lock()
	defer k.mu.Unlock()
	at := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	if at < 0 {
		// The range is reserved for benchmarks.
		number := len(k.nodeAt) + 1
		node.Status.Addresses = slices.Insert(node.Status.Addresses, 0, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("198.18.%d.%d", number/256, number%256)})
	}
	k.nodeAt[node.Status.Addresses[max(at, 0)].Address], k.statuses[node.Name] = node.Name, node.Status
}

func (k *kubelets) serveSummary(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	node := k.nodeAt[r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).IP.String()]
	scripted, alive := k.summaries[node], k.alive[node]
	k.mu.Unlock()
	switch {
	case scripted != nil:
		scripted(w, r)
	case !alive:
		<-r.Context().Done()
	default:
		character := int64(crc32.ChecksumIEEE([]byte(node)))
		_, _ = fmt.Fprintf(w, `{"node":{"fs":{"capacityBytes":%d,"availableBytes":%d},"runtime":{"imageFs":{"capacityBytes":%d,"availableBytes":%d}}}}`,
			int64(100)<<30, (35+character%50)<<30, int64(200)<<30, (30+character%140)<<30)
	}
}
