package bench;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Files as numbered blocks of whole lines, so that a number is all that a source has to replay. A
 * line belongs to the block that holds its first byte. Each file has an equal run of numbers.
 */
public record Blocks(List<File> files, long perFile, long finalLength) implements Serializable {
    private static final int BYTES = 64 << 10;
    private static final int LONGEST_LINE = 2 << 10;

    /** A file that still grows has its final length in a file beside it, with {@code .length} added. */
    public static Blocks ofFile(Path file) throws IOException {
        Path note = Path.of(file + ".length");
        if (Files.exists(note)) {
            long length = Long.parseLong(Files.readString(note));
            return new Blocks(List.of(file.toFile()), length / BYTES + 1, length);
        }
        return of(List.of(file.toFile()));
    }

    public static Blocks ofPartitions(Path folder) {
        return of(List.of(folder.resolve("0.jsonl").toFile(), folder.resolve("1.jsonl").toFile()));
    }

    private static Blocks of(List<File> files) {
        return new Blocks(files, files.stream().mapToLong(File::length).max().orElse(0) / BYTES + 1, 0);
    }

    public long count() {
        return perFile * files.size();
    }

    public byte[] read(long block) {
        Results.start();
        // The byte before the block tells whether a line starts with it.
        long start = block % perFile * BYTES;
        int before = start == 0 ? 0 : 1;
        try (var file = new RandomAccessFile(files.get((int) (block / perFile)), "r")) {
            while (file.length() < Math.min(finalLength, start + BYTES + LONGEST_LINE)) {
                LockSupport.parkNanos(1_000_000);
            }
            long left = Math.max(0, file.length() - start + before);
            byte[] bytes = new byte[(int) Math.min(left, BYTES + LONGEST_LINE)];
            file.seek(start - before);
            file.readFully(bytes);
            int from = start == 0 ? 0 : afterNewline(bytes, 0);
            int to = afterNewline(bytes, before + BYTES - 1);
            if (to == bytes.length && to < left) {
                throw new IOException("a line is longer than " + LONGEST_LINE + " bytes");
            }
            return Arrays.copyOfRange(bytes, from, to);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static int afterNewline(byte[] bytes, int from) {
        for (int at = from; at < bytes.length; at++) {
            if (bytes[at] == '\n') {
                return at + 1;
            }
        }
        return bytes.length;
    }
}
