package packing

// A style is the set of choices that tells one attempt from another. The zero style is the plain one.
type style struct {
	// resume starts from all that earlier plans placed. Requested work always does.
	resume bool
	// preferBig picks the type that takes most, not most for its price, which pays where slots are short.
	preferBig bool
	// bigFirst fills a node with the largest work first, not with what best matches the space left.
	bigFirst bool
	// acceleratorsLast lets their work compete on merit, and plain does the same for scarce needs on a node.
	acceleratorsLast, plain bool
	// favourite wins over other offers of its rank or, with overRank, of any.
	favourite *offer
	overRank  bool
	// displaceEarly lets units yield from the start, and not only for what is left at the end. With requestLast,
	// those that hold a request are still empty then. mostDisplaced bounds how many do, unless it is zero.
	displaceEarly, requestLast bool
	mostDisplaced              int
	// stretchRequest packs the request as work that is short of places.
	stretchRequest bool
	// given has new hosts, by offer, to begin with.
	given []int
	// noise is how far preferences are perturbed, and seed fixes how.
	noise float64
	seed  uint64
}

func styleOf(attempt int) style {
	const plainStyles = 4
	s := style{preferBig: attempt%4 == 1 || attempt == 3, bigFirst: attempt%3 == 2 || attempt == 3}
	if attempt >= plainStyles {
		s.seed = uint64(attempt)
		s.noise = [...]float64{0.2, 0.6, 3}[s.next()%3]
		s.acceleratorsLast, s.plain = s.sometimes(3), s.sometimes(5)
	}
	return s
}

// next steps a SplitMix64 sequence. It is a fixed function of the attempt's number, not randomness.
func (s *style) next() uint64 {
	s.seed += 0x9e3779b97f4a7c15
	z := s.seed
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// biases returns n factors around 1.
func (s *style) biases(n int) []float64 {
	factors := make([]float64, n)
	for i := range factors {
		bits := s.next()
		factors[i] = 1 + float64(s.noise*float64(bits>>11)/(1<<53))
		if bits&1 == 1 {
			factors[i] = 1 / factors[i]
		}
	}
	return factors
}

// sometimes is true for about one in n of the perturbed styles.
func (s *style) sometimes(n uint64) bool { return s.noise > 0 && s.next()%n == 0 }

func shuffle[T any](s *style, list []T) {
	for i := len(list) - 1; i > 0; i-- {
		j := s.next() % uint64(i+1)
		list[i], list[j] = list[j], list[i]
	}
}
