package usage

import (
	"maps"
	"math"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

const (
	// Each workload keeps its present period and the one before, so a mean covers up to twice this.
	period = 12 * time.Hour
	// A workload is forgotten once a round that began this long after its last sample has ended.
	forgetAfter = time.Hour
	// maxWorkloads bounds the memory where every pod is a short Job.
	maxWorkloads = 200_000
)

// Average is what one pod of a workload has used, over the time in which it was measured.
type Average struct {
	// Peak is the most that any one of its pods used in any sample.
	Mean, Peak allocation.Amounts
	Samples    int
	// Pods counts those that the last sample has measured.
	Pods        int
	From, Until time.Time
}

// Averages holds the Average of every workload.
type Averages struct {
	mu sync.RWMutex
	// byWorkload is keyed by a hash of the name, which takes a fraction of the name's memory.
	byWorkload map[uint64]periods
	hint       string
}

// Hint says why some workloads are not being measured, or is empty.
func (a *Averages) Hint() string {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.hint
}

func (a *Averages) setHint(hint string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hint = hint
}

type periods struct {
	earlier, present tally
	// until is in Unix seconds.
	until int64
	// pods counts those of the last sample.
	pods int32
}

// tally is in millicores and bytes. Each sample adds the mean of the pods that it measured.
type tally struct {
	sum     [2]float32
	peak    [2]float32
	samples int32
	// from is in Unix seconds.
	from uint32
}

// Record adds one sample for each workload of which a pod was measured.
func (a *Averages) Record(now time.Time, pods []*cluster.Pod, measure func(*cluster.Pod) (allocation.Amounts, bool)) {
	samples := map[uint64]tally{}
	for _, pod := range pods {
		if used, measured := measure(pod); measured {
			key, amounts := pod.WorkloadHash(), [2]float32{float32(used.CPU), float32(used.Memory)}
			samples[key] = samples[key].plus(tally{sum: amounts, peak: amounts, samples: 1})
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byWorkload == nil {
		a.byWorkload = map[uint64]periods{}
	}
	for key, sample := range samples {
		p, known := a.byWorkload[key]
		if !known && len(a.byWorkload) >= maxWorkloads {
			continue
		}
		if now.Sub(time.Unix(int64(p.present.from), 0)) >= period {
			p.earlier, p.present = p.present, tally{from: uint32(now.Unix())} //nolint:gosec // It fits until 2106.
		}
		p.present, p.until = p.present.plus(tally{sum: sample.mean(), peak: sample.peak, samples: 1}), now.Unix()
		p.pods = sample.samples
		a.byWorkload[key] = p
	}
}

// Of returns the Average of a pod's workload, if that has been measured within a period.
func (a *Averages) Of(pod *cluster.Pod) (Average, bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	p, known := a.byWorkload[pod.WorkloadHash()]
	if !known || time.Since(time.Unix(p.until, 0)) > period {
		return Average{}, false
	}
	both := p.present
	if p.earlier.samples > 0 {
		both = p.earlier.plus(p.present)
	}
	return Average{
		Mean: amountsOf(both.mean()), Peak: amountsOf(both.peak), Samples: int(both.samples), Pods: int(p.pods),
		From: time.Unix(int64(both.from), 0).UTC(), Until: time.Unix(p.until, 0).UTC(),
	}, true
}

func (a *Averages) endRound(began time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.byWorkload, func(_ uint64, p periods) bool { return began.Sub(time.Unix(p.until, 0)) > forgetAfter })
}

func (t tally) plus(other tally) tally {
	for i := range t.sum {
		t.sum[i] += other.sum[i]
		t.peak[i] = max(t.peak[i], other.peak[i])
	}
	t.samples += other.samples
	return t
}

func (t tally) mean() [2]float32 {
	return [2]float32{t.sum[0] / float32(t.samples), t.sum[1] / float32(t.samples)}
}

func amountsOf(cpuAndMemory [2]float32) allocation.Amounts {
	return allocation.Amounts{CPU: int64(math.Round(float64(cpuAndMemory[0]))), Memory: int64(cpuAndMemory[1])}
}
