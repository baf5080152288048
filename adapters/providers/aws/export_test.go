package aws

import "context"

// CheckPriceList says why the price list would not be asked. It makes no call.
func (p *Provider) CheckPriceList(ctx context.Context) error {
	_, err := p.priceList(ctx)
	return err
}
