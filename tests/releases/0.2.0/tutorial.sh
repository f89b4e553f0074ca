cat > orders.csv <<END
Order ID,Placed on,Shop,Total (EUR)
1001,2026-11-02,Leeds,42.50
1002,2026-11-02,York,18.00
1003,2026-11-03,Leeds,7.25
END
akili init orders --from orders.csv --domain sales
cat > orders/quality.yaml <<END
apiVersion: akili/v1
kind: Quality
checks:
  - {name: total_plausible, type: range, config: {column: total_eur, min: 0, max: 10000}}
END
akili validate orders
akili test orders
akili plan orders
akili deploy orders
akili upload orders raw-orders orders.csv --wait
akili query "SELECT shop, sum(total_eur) AS takings FROM orders GROUP BY shop"
akili init shop-takings --archetype consumer --domain sales
cat > shop-takings/inputs.yaml <<END
apiVersion: akili/v1
kind: Inputs
inputs:
  - {id: orders, type: data_product, version: "^1.0.0"}
END
cat > shop-takings/output.yaml <<END
apiVersion: akili/v1
kind: Output
schema:
  - {name: shop, type: string, primary_key: true, role: identity}
  - {name: takings, type: "decimal(18,2)", role: measure}
END
cat > shop-takings/serving.yaml <<END
apiVersion: akili/v1
kind: Serving
endpoints:
  - type: lookup
END
echo "SELECT shop, sum(total_eur) AS takings FROM orders GROUP BY shop" > shop-takings/logic/transform.sql
rm -r shop-takings/quality.yaml shop-takings/tests
akili deploy shop-takings
akili run shop-takings --wait
curl -fsS -H "Authorization: Bearer $(akili auth token)" \
  "${AKILI_URL:-http://127.0.0.1:8000}/api/v1/products/shop-takings/latest?filter=shop:Leeds"
cp orders.csv bad.csv && echo "1004,2026-11-03,York,-900.00" >> bad.csv
akili upload orders raw-orders bad.csv --wait     && exit 1
akili query "SELECT count(*) AS orders FROM orders"
akili why shop-takings
akili upload orders raw-orders orders.csv --wait
akili search takings
