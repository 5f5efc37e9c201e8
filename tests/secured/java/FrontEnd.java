import co.elastic.clients.elasticsearch.ElasticsearchClient;
import co.elastic.clients.elasticsearch._types.ElasticsearchException;
import co.elastic.clients.elasticsearch._types.query_dsl.Query;
import co.elastic.clients.elasticsearch.core.search.Hit;
import co.elastic.clients.elasticsearch.core.search.HitsMetadata;
import co.elastic.clients.json.JsonData;
import java.util.List;

/** Searches through the proxy with the official client, and prints what it found. */
public class FrontEnd {
    public static void main(String[] arguments) throws Exception {
        String url = arguments[0], index = arguments[1], authorization = arguments[2];
        try (var plain = ElasticsearchClient.of(config -> config.host(url))) {
            var client = plain.withTransportOptions(options -> options
                .addHeader("Authorization", authorization)
                .addHeader("X-Reranker-User", "ana"));
            var query = Query.of(q -> q.match(match -> match.field("title").query("leave")));

            var found = client.search(
                search -> search.index(index).query(query).size(2).aggregations("teams", a -> a.terms(t -> t.field("team"))),
                JsonData.class);
            var team = found.aggregations().get("teams").sterms().buckets().array().get(0);
            System.out.println("search " + ids(found.hits()).get(0) + " of " + found.hits().total().value());
            System.out.println("facet " + team.key().stringValue() + " " + team.docCount());

            var several = client.msearch(
                request -> request.searches(each -> each.header(h -> h.index(index)).body(body -> body.query(query))),
                JsonData.class);
            System.out.println("msearch " + ids(several.responses().get(0).result().hits()).get(0));

            System.out.println("get " + client.get(get -> get.index(index).id("law1"), JsonData.class).found());
            try {
                client.indices().delete(delete -> delete.index(index));
            } catch (ElasticsearchException refusal) {
                System.out.println("delete " + refusal.status());
            }
        }
    }

    private static List<String> ids(HitsMetadata<JsonData> hits) {
        return hits.hits().stream().map(Hit::id).toList();
    }
}
