package cli

import "testing"

func TestTheMemoryLimitRisesWithALargeHeapAndStaysWithinTheContainers(t *testing.T) {
	for _, c := range []struct {
		liveMiB, containerMiB uint64
		want                  int64
	}{
		{0, 0, 320}, {240, 0, 320}, {350, 0, 455}, {4000, 0, 5200},
		{100, 1024, 320}, {100, 200, 170}, {900, 1000, 850},
	} {
		if got := memoryLimitFor(c.liveMiB<<20, c.containerMiB<<20) >> 20; got != c.want {
			t.Errorf("with %d MiB live in a container of %d MiB, the limit is %d MiB, want %d", c.liveMiB, c.containerMiB, got, c.want)
		}
	}
}
