package ec2test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strconv"
)

const getProducts = "GetProducts"

// Product is an entry of the price list.
type Product struct {
	InstanceType string
	// PerHour has the price by currency.
	PerHour map[string]string
	// Attributes are those in which it differs from shared, on-demand Linux in the tests' region.
	Attributes map[string]string
}

// AddProducts extends the price list, which the layer serves beside EC2's calls. It is empty at first.
func (l *Layer) AddProducts(products ...Product) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.products = append(l.products, products...)
}

func (p Product) attributes() map[string]string {
	all := map[string]string{
		"servicecode": "AmazonEC2", "instanceType": p.InstanceType, "regionCode": Region, "operatingSystem": "Linux",
		"tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
	}
	maps.Copy(all, p.Attributes)
	return all
}

// entry is the product as the price list has it: JSON in a string, with the terms of reservations too.
func (p Product) entry() string {
	type object = map[string]any
	term := func(prices map[string]string) object {
		return object{"SKU.TERM": object{"priceDimensions": object{
			"SKU.TERM.RATE": object{"unit": "Hrs", "beginRange": "0", "endRange": "Inf", "pricePerUnit": prices},
		}}}
	}
	text, _ := json.Marshal(object{
		"serviceCode": "AmazonEC2",
		"product":     object{"productFamily": "Compute Instance", "sku": "SKU", "attributes": p.attributes()},
		"terms":       object{"OnDemand": term(p.PerHour), "Reserved": term(map[string]string{"USD": "99"})},
	})
	return string(text)
}

// productQuery returns the values that a request matches by attribute, and its NextToken.
func productQuery(r *http.Request) url.Values {
	var request struct {
		ServiceCode, NextToken string
		Filters                []struct{ Type, Field, Value string }
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	query := url.Values{"servicecode": {request.ServiceCode}, "NextToken": {request.NextToken}}
	for _, each := range request.Filters {
		if each.Type == "TERM_MATCH" {
			query.Set(each.Field, each.Value)
		}
	}
	return query
}

// listProducts gives one product to a page.
func listProducts(w http.ResponseWriter, query url.Values, products []Product) {
	var entries []string
	for _, product := range products {
		attributes, matches := product.attributes(), true
		for field := range query {
			matches = matches && (field == "NextToken" || attributes[field] == query.Get(field))
		}
		if matches {
			entries = append(entries, product.entry())
		}
	}
	from, _ := strconv.Atoi(query.Get("NextToken"))
	page := map[string]any{"FormatVersion": "aws_v1", "PriceList": entries[from:min(from+1, len(entries))]}
	if from+1 < len(entries) {
		page["NextToken"] = strconv.Itoa(from + 1)
	}
	_ = json.NewEncoder(w).Encode(page)
}

func refuseInJSON(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"__type": code, "Message": message})
}
