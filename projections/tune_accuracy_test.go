package projections_test

import (
	"fmt"
	"testing"

	"github.com/tidelog/tidelog/projections"
)

// An outcome compares tune's estimate for its recommendation with really running that. Errors are shares.
type outcome struct {
	projections.Tuning
	cost, wait float64
	// truth is the real cost.
	truth float64
	// waitSeconds is the error in the mean wait, and saved what the recommendation really saves.
	waitSeconds, saved float64
	// luck is how far the real run's cost moves if only Ray's placement has other luck.
	luck float64
}

func judge(t *testing.T, w *workload, options projections.TuneOptions) outcome {
	t.Helper()
	o := outcome{Tuning: must(w.run(t, nil).Tune(t.Context(), options))}
	if o.Recommended == nil {
		return o
	}
	truth := must(w.run(t, o.Recommended.Settings).Audit(t.Context(), projections.Range{}, ""))
	cost, waited := *truth.Total.Cost, truth.WaitingHours*hour
	o.cost, o.saved = *o.Recommended.Cost/cost-1, 1 - cost / *o.Candidates[0].Cost
	o.wait, o.waitSeconds = o.Recommended.Waited/waited-1, (o.Recommended.Waited-waited)/float64(o.Tasks)
	o.truth = cost
	return o
}

func (o outcome) String() string {
	text := fmt.Sprintf("trusted %-5v (%+5.1f%% %+4.0f%%)", o.Check.Trusted, 100*o.Check.Cost, 100*o.Check.Waited)
	if o.Recommended == nil {
		return fmt.Sprint(text, " ", o.Verdict)
	}
	return fmt.Sprintf("%s cost %+5.1f%% luck %+5.1f%% wait %+4.0f%% %+5.1fs saved %2.0f%% %s",
		text, 100*o.cost, 100*o.luck, 100*o.wait, o.waitSeconds, 100*o.saved, o.Recommended.Settings)
}
