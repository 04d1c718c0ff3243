package cli

import "testing"

func TestTheMemoryLimitRisesOnlyWithALargeHeap(t *testing.T) {
	for liveMiB, want := range map[uint64]int64{0: 410, 300: 410, 350: 455, 4000: 5200} {
		if got := memoryLimitFor(liveMiB<<20) >> 20; got != want {
			t.Errorf("with %d MiB live, the limit is %d MiB, want %d", liveMiB, got, want)
		}
	}
}
