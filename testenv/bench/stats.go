package bench

import (
	"math"
	"slices"
	"time"
)

// bucketsPerE makes a histogram exact to half a percent.
const bucketsPerE = 100

// histogram counts times in a fixed space, however long a run is.
type histogram struct {
	counts [44 * bucketsPerE]int
	total  int
}

func (h *histogram) add(d time.Duration) { h.addMany(d, 1) }

func (h *histogram) addMany(d time.Duration, count int) {
	h.counts[int(math.Log(float64(max(d, 1)))*bucketsPerE)] += count
	h.total += count
}

// quantile is in milliseconds.
func (h *histogram) quantile(q float64) float64 {
	left := int(math.Ceil(q * float64(h.total)))
	for bucket, count := range h.counts {
		if left -= count; left <= 0 {
			return math.Exp((float64(bucket)+0.5)/bucketsPerE) / float64(time.Millisecond)
		}
	}
	return 0
}

// Spread sums up one figure of several runs.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

func spreadOf(count int, figure func(run int) float64) Spread {
	values := make([]float64, count)
	for i := range values {
		values[i] = figure(i)
	}
	slices.Sort(values)
	return Spread{Median: (values[(count-1)/2] + values[count/2]) / 2, Min: values[0], Max: values[count-1]}
}
