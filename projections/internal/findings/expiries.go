package findings

import (
	"fmt"
	"math"
	"time"

	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// forgettable is the Memorable of a sign that is of no interest once it is over.
const forgettable = time.Duration(math.MaxInt64)

// readExpiries adds each expiry to the finding on what it will end or, if there is none, gives it a sign of its own.
func (r *reading) readExpiries() {
	for i := range r.Expiries() {
		expiry := &r.Expiries()[i]
		held, text := r.signs[tag(heldByRequest, "")], advice.Expiry(r.State, expiry)
		what, setting := advice.Expiring(r.State, expiry.Job)
		s := sign{Lasted: r.age(expiry.Warned)}
		if expiry.Job != "" {
			held, s.Jobs = r.signs[leakTag(r.State, expiry.Job)], []string{work.JobName(r.Job(expiry.Job))}
		}
		told := held != nil && held.Lasted >= held.Patience
		if told {
			held.Cure += ". " + text
		}
		switch {
		case expiry.Outcome.Error != "" && expiry.Tries > 1:
			s.Summary, s.Cause, s.CauseKey = setting+" cannot end "+what, expiry.Outcome.Error, expiry.Outcome.Error
			s.Cure, s.Lasted = "mend that, and tidelog's next try succeeds within an hour; or end it by hand", 0
			r.add(tag(expiryFails, expiry.Job), s).cite(expiry.Warned)
		case !told && expiry.Outcome.InUse == "":
			s.Summary, s.Advisory, s.Memorable = text, true, forgettable
			s.Cause = fmt.Sprintf("%s is %s, and the warning was logged at %s",
				setting, words.Span(expiry.In), words.Clock(expiry.Warned.Wall()))
			s.Cure = "none is needed. To keep it, run a driver, or `tidelog pause --removals`"
			if expiry.Job != "" {
				s.Cure = "none is needed. To keep it, pin a node that it is on, or `tidelog pause --removals`"
			}
			r.add(tag(expiryDue, expiry.Job), s).cite(expiry.Warned)
		}
	}
}
