# An invented retailer's catalog, and queries with the product that each is after. All of it is model-labelled.
# A product is [domain, owner, score, tags, description, columns].
products:
  daily-sales: [sales, sales-analytics, 97, [revenue, core], "Revenue and units sold by outlet and day, net of refunds.", [outlet_id, sale_date, net_revenue, units_sold]]
  daily-sales-forecast: [sales, data-science, 100, [forecast, ml], "Predicted revenue for each outlet over the next 28 days.", [outlet_id, forecast_date, predicted_revenue, model_version]]
  weekly-sales-by-region: [sales, sales-analytics, 99, [revenue], "Weekly revenue rolled up to sales regions.", [region_code, week_start, net_revenue]]
  pos-transactions: [sales, store-systems, 91, [till, raw], "One row for each receipt line rung up at a till.", [receipt_id, line_number, outlet_id, sku, quantity, unit_price, cashier_id]]
  online-orders: [sales, ecommerce, 98, [web, core], "Orders placed in the web shop, with their current status.", [order_id, customer_id, placed_at, order_status, basket_value]]
  order-lines: [sales, ecommerce, 96, [web], "The items in each online order.", [order_id, sku, quantity, discount_amount]]
  returns: [sales, ecommerce, 88, [web], "Items sent back by customers, with the reason and the refund.", [return_id, order_id, sku, return_reason, refund_amount]]
  abandoned-carts: [sales, ecommerce, null, [web, funnel], "Baskets that were filled and never checked out.", [cart_id, customer_id, last_seen_at, basket_value]]
  promotions: [sales, pricing, 100, [pricing], "Discount campaigns and coupon codes, with their dates.", [promotion_id, coupon_code, starts_on, ends_on, discount_percent]]
  price-history: [sales, pricing, 95, [pricing], "Every change to the shelf price of an article.", [sku, valid_from, shelf_price, currency]]
  competitor-prices: [sales, pricing, 72, [pricing, external], "Prices scraped from rival retailers' sites.", [competitor, ean, observed_on, price]]
  outlet-master: [stores, store-systems, 99, [master-data, core], "Every shop, with its address, format and opening date.", [outlet_id, outlet_name, postcode, latitude, longitude, floor_area]]
  outlet-footfall: [stores, store-systems, 93, [sensors], "Visitors counted at the door of each shop, by hour.", [outlet_id, hour, visitor_count]]
  opening-hours: [stores, store-systems, 100, [master-data], "When each outlet is open, public holidays included.", [outlet_id, weekday, opens_at, closes_at]]
  cafe-menus: [stores, food-service, null, [food], "Dishes and allergens at the in-store cafés, from Zürich to São Paulo.", [dish_id, dish_name, allergens, calories]]
  energy-usage: [stores, facilities, 90, [sensors, esg], "Electricity and gas meter readings for each building.", [meter_id, read_at, kwh]]
  customers: [customer, crm, 96, [master-data, pii], "One row for each registered customer, with contact details and consent.", [customer_id, email, phone_number, birth_date, marketing_opt_in]]
  customer-segments: [customer, data-science, 100, [ml], "The behavioural segment of each customer, from recency, frequency and spend.", [customer_id, segment, rfm_score]]
  customer-lifetime-value: [customer, data-science, 98, [ml, clv], "Expected future margin from each customer.", [customer_id, predicted_value, model_version]]
  churn-prediction: [customer, data-science, 94, [ml], "The probability that a customer stops buying within 90 days.", [customer_id, churn_probability, scored_at]]
  loyalty-points: [customer, crm, 99, [loyalty], "Points earned and redeemed on loyalty cards.", [card_number, customer_id, points_balance, tier]]
  support-tickets: [customer, service-desk, 85, [support], "Complaints and questions sent to the help desk.", [ticket_id, customer_id, opened_at, resolved_at, category]]
  nps-surveys: [customer, service-desk, 97, [support, survey], "Net promoter score answers, a measure of customer satisfaction.", [response_id, customer_id, rating, comment]]
  product-reviews: [customer, ecommerce, 92, [web], "Star ratings and comments left on articles.", [review_id, sku, stars, review_text]]
  web-sessions: [marketing, growth, 95, [web, clickstream], "Visits to the site, with device and traffic source.", [session_id, started_at, device_type, utm_source, utm_campaign]]
  page-views: [marketing, growth, 89, [web, clickstream, raw], "Each page loaded in a session.", [event_id, session_id, url, viewed_at]]
  email-campaigns: [marketing, growth, 100, [email], "Newsletters sent, with open and click rates.", [campaign_id, sent_at, open_rate, click_rate, unsubscribes]]
  ad-spend: [marketing, growth, 97, [external], "Daily advertising cost by channel and campaign.", [channel, campaign_id, spend_date, cost, impressions]]
  marketing-attribution: [marketing, data-science, 91, [ml], "The share of each order credited to each channel.", [order_id, channel, credited_revenue]]
  ab-test-results: [marketing, data-science, null, [experiments], "Conversion by variant for each experiment.", [experiment_id, variant, conversion_rate, p_value]]
  product-catalog: [supply, merchandising, 98, [master-data, core], "Every article that we sell, with brand, category and barcode.", [sku, ean, brand, category, weight_grams]]
  inventory-levels: [supply, logistics, 94, [stock, core], "Stock on hand for each article in each warehouse and outlet.", [location_id, sku, on_hand, reserved]]
  stockouts: [supply, logistics, 99, [stock], "Periods when an article was out of stock on the shelf.", [outlet_id, sku, began_at, lost_sales]]
  suppliers: [supply, procurement, 100, [master-data], "Vendors that we buy from, with payment terms.", [supplier_id, supplier_name, vat_number, payment_terms]]
  purchase-orders: [supply, procurement, 96, [procurement], "Orders placed with suppliers, and when they are due.", [po_number, supplier_id, sku, due_on]]
  supplier-scorecard: [supply, procurement, 100, [procurement], "On-time and in-full delivery rates for each supplier.", [supplier_id, month, otif_rate, defect_rate]]
  shipments: [supply, logistics, 93, [delivery], "Parcels sent to customers, with carrier and tracking.", [tracking_number, order_id, carrier, shipped_at, delivered_at]]
  late-deliveries: [supply, logistics, 97, [delivery], "Shipments that arrived after the promised day.", [tracking_number, carrier, days_late]]
  fleet-telemetry: [supply, logistics, 81, [sensors], "GPS positions and fuel use of our trucks.", [vehicle_id, recorded_at, latitude, longitude, fuel_level]]
  food-waste: [supply, food-service, 90, [esg, food], "Expired and damaged goods written off.", [outlet_id, sku, written_off_on, waste_kg]]
  general-ledger: [finance, accounting, 100, [core], "Journal entries by account and cost centre.", [entry_id, account_code, cost_centre, debit, credit]]
  invoices: [finance, accounting, 99, [payables], "Bills received from suppliers, and whether they are paid.", [invoice_number, supplier_id, due_date, amount_due]]
  payments: [finance, treasury, 98, [cards], "Card and wallet payments settled by our acquirer.", [payment_id, order_id, payment_method, fee]]
  exchange-rates: [finance, treasury, 100, [fx, external], "Daily currency rates against the euro.", [currency, rate_date, rate]]
  budget-vs-actuals: [finance, planning, 95, [planning], "Planned and actual spending by cost centre and month.", [cost_centre, month, budget, actual, variance]]
  gross-margin: [finance, planning, 97, [revenue], "Revenue less cost of goods sold, by category.", [category, month, cogs, margin_percent]]
  fraud-alerts: [finance, risk, 87, [ml, cards], "Payments flagged as suspicious, and chargebacks that followed.", [alert_id, payment_id, risk_score, chargeback]]
  employees: [people, hr, 99, [master-data, pii], "Everyone on the staff, with role, manager and start date.", [employee_id, job_title, manager_id, hired_on]]
  payroll: [people, hr, 100, [pii], "Monthly salaries, bonuses and tax withheld.", [employee_id, pay_period, gross_pay, net_pay]]
  shift-rosters: [people, hr, 92, [planning], "Who is scheduled to work in which outlet, and when.", [employee_id, outlet_id, shift_start, shift_end]]
  headcount: [people, hr, 98, [planning], "Number of employees, hires and leavers by department and month.", [department, month, fte, attrition_rate]]
  weather-observations: [reference, platform-team, 96, [external], "Temperature and rainfall near each outlet, by hour.", [station_id, observed_at, temperature, rainfall_mm]]
  public-holidays: [reference, platform-team, 100, [external], "Bank holidays by country.", [country, holiday_date, holiday_name]]
  fiscal-calendar: [reference, accounting, 100, [master-data], "Each date's fiscal week, period and quarter.", [calendar_date, fiscal_week, fiscal_quarter]]

queries:
  daily-sales: daily-sales
  daily_sales: daily-sales
  dialy sales: daily-sales
  sales forecast: daily-sales-forecast
  revenue by region: weekly-sales-by-region
  receipts: pos-transactions
  cashier_id: pos-transactions
  online order: online-orders
  refund reason: returns
  abandoned basket: abandoned-carts
  coupon: promotions
  competitor pricing: competitor-prices
  price changes: price-history
  shop addresses: outlet-master
  footfal: outlet-footfall
  café: cafe-menus
  sao paulo: cafe-menus
  electricity: energy-usage
  customer: customers
  custmers: customers
  customer email: customers
  rfm: customer-segments
  clv: customer-lifetime-value
  customer churn: churn-prediction
  loyal: loyalty-points
  complaints: support-tickets
  customer satisfaction: nps-surveys
  star rating: product-reviews
  utm_source: web-sessions
  pageviews: page-views
  newsletter open rate: email-campaigns
  advertising cost: ad-spend
  a/b tests: ab-test-results
  barcode: product-catalog
  stock on hand: inventory-levels
  inventroy: inventory-levels
  out of stock: stockouts
  vendors: suppliers
  po number: purchase-orders
  otif: supplier-scorecard
  parcel tracking: shipments
  which deliveries were late: late-deliveries
  truck gps: fleet-telemetry
  finance.invoices: invoices
  fx rates: exchange-rates
  cogs: gross-margin
  chargebacks: fraud-alerts
  salary: payroll
  staff schedule: shift-rosters
  employee attrition: headcount
  wether: weather-observations
  holidays: public-holidays
