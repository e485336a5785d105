package bench;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.Consumer;

/** The fields that any job needs of an ad event, a person, an auction or a bid. */
public final class Event {
    private static final JsonFactory JSON = new JsonFactory();

    /** Nexmark's Person, Auction or Bid, or an ad event's type. */
    public String kind;
    public String ad;
    public String name;
    public String city;
    public String state;
    public long id;
    public long seller;
    public long category;
    public long auction;
    public long time;

    /** Parses JSON lines with Jackson's streaming parser. It passes the same object each time. */
    public static void forEach(byte[] lines, Consumer<Event> each) {
        Event event = new Event();
        try (JsonParser parser = JSON.createParser(lines)) {
            while (parser.nextToken() == JsonToken.START_OBJECT) {
                event.readObject(parser);
                each.accept(event);
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private void readObject(JsonParser parser) throws IOException {
        for (String field; (field = parser.nextFieldName()) != null; ) {
            parser.nextToken();
            switch (field) {
                case "Person", "Auction", "Bid" -> {
                    kind = field;
                    readObject(parser);
                }
                case "event_type" -> kind = parser.getText();
                case "ad_id" -> ad = parser.getText();
                case "name" -> name = parser.getText();
                case "city" -> city = parser.getText();
                case "state" -> state = parser.getText();
                case "id" -> id = parser.getLongValue();
                case "seller" -> seller = parser.getLongValue();
                case "category" -> category = parser.getLongValue();
                case "auction" -> auction = parser.getLongValue();
                case "date_time" -> time = parser.getLongValue();
                case "event_time" -> time = Long.parseLong(parser.getText());
                default -> parser.skipChildren();
            }
        }
    }
}
