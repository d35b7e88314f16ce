import java.nio.ByteBuffer;
import java.util.ArrayList;

public class Buffers {
    static ArrayList<ByteBuffer> kept = new ArrayList<>();

    static void makeDirectBuffer(int size) {
        kept.add(ByteBuffer.allocateDirect(size));
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 1000; i++)
            makeDirectBuffer(1);
        makeDirectBuffer(48 << 20);
        System.out.println(ProcessHandle.current().pid());
    }
}
